images:
- kind: CatalogSource
  path: spec/image
