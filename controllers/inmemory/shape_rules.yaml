# The API server reports the first rule that fails, so each may rely on those above it.
matchConditions:
- name: has-shape
  expression: "object.kind == 'InMemoryMachine' ? has(object.spec.shape) : has(object.spec.template.spec.shape)"
variables:
- name: shape
  expression: "object.kind == 'InMemoryMachine' ? object.spec.shape : object.spec.template.spec.shape"
- name: kubelet
  expression: variables.shape.kubelet
- name: zones
  expression: "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].filter(z, z < variables.shape.zones)"
- name: pageNames
  expression: "has(variables.shape.hugepagesPerZone) ? variables.shape.hugepagesPerZone.map(name, name) : []"
- name: deviceNames
  expression: "has(variables.shape.devicesPerZone) ? variables.shape.devicesPerZone.map(name, name) : []"
# Each field becomes a list with a value for each zone.
- name: fields
  expression: >-
    (['coresPerZone', 'threadsPerCore', 'singleThreadCoresPerZone', 'coresPerL3', 'memoryPerZone']
      .map(name, name in variables.shape ? variables.shape[name] : dyn(0))
    + variables.pageNames.map(name, variables.shape.hugepagesPerZone[name])
    + variables.deviceNames.map(name, variables.shape.devicesPerZone[name]))
    .map(value, type(value) == list ? value : dyn(variables.zones.map(z, value)))
- {name: cores, expression: "variables.fields[0]"}
- {name: threads, expression: "variables.fields[1]"}
- {name: singles, expression: "variables.fields[2]"}
- {name: caches, expression: "variables.fields[3]"}
- {name: memory, expression: "variables.fields[4]"}
- name: pools
  expression: "[5, 6].filter(i, i - 5 < size(variables.pageNames)).map(i, variables.fields[i])"
- name: cpus
  expression: >-
    variables.zones.filter(z, variables.cores[z] > 0).map(z, int((variables.cores[z] - variables.singles[z]) * variables.threads[z] + variables.singles[z])).sum()
- name: memoryBytes
  expression: "variables.memory.map(amount, quantity(string(amount)).asApproximateFloat())"
- name: pageBytes
  expression: "variables.zones.map(z, ([0.0] + variables.pools.map(pool, quantity(string(pool[z])).asApproximateFloat())).sum())"
- name: reservations
  expression: "['systemReserved', 'kubeReserved'].filter(name, name in variables.kubelet).map(name, variables.kubelet[name])"
validations:
- expression: variables.fields.all(values, size(values) == variables.shape.zones)
  message: "shape: a list needs one value for each zone; give as many as zones, or one for all without brackets"
- expression: variables.cores.all(n, type(n) == int && n >= 0 && n <= 4096) && variables.cores.exists(n, n > 0)
  message: "shape.coresPerZone: want 1 to 4096, or 0 for some zones of a list"
- expression: >-
    variables.zones.all(z, type(variables.threads[z]) == int && variables.threads[z] >= (variables.cores[z] > 0 ? 1 : 0) && variables.threads[z] <= 8)
  message: "shape.threadsPerCore: want 1 to 8"
- expression: >-
    variables.zones.all(z, type(variables.singles[z]) == int && variables.singles[z] >= 0 &&
    (variables.cores[z] == 0 || variables.singles[z] <= variables.cores[z]))
  message: "shape.singleThreadCoresPerZone: want at most the zone's coresPerZone"
- expression: variables.cpus <= 4096
  message: "shape.coresPerZone: a machine has at most 4096 CPUs in all"
- expression: variables.caches.all(n, type(n) == int && n >= 0 && variables.cores.exists(cores, n <= cores))
  message: "shape.coresPerL3: want at most coresPerZone"
- expression: >-
    !has(variables.shape.sockets) || variables.shape.zones % variables.shape.sockets == 0 ||
    size(variables.cores.filter(n, n > 0)) % variables.shape.sockets == 0
  message: "shape.sockets: the zones must be shared evenly among the sockets"
- expression: >-
    ([variables.memory] + variables.pools).all(sizes, sizes.all(amount, amount == 0 ||
    type(amount) == string && amount.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])$')))
  message: "shape.memoryPerZone or hugepagesPerZone: want a number and a unit, such as 64Gi"
- expression: >-
    variables.memoryBytes.all(bytes, bytes == 0.0 || bytes >= 268435456.0 && bytes <= 70368744177664.0) && variables.memoryBytes.exists(bytes, bytes > 0.0)
  message: "shape.memoryPerZone: want 256Mi to 64Ti, or 0 for some zones of a list"
- expression: variables.pageNames.all(name, name in ['hugepages-2Mi', 'hugepages-1Gi'])
  message: "shape.hugepagesPerZone: want the names hugepages-2Mi and hugepages-1Gi"
- expression: >-
    [0, 1].all(i, i >= size(variables.pools) || variables.pools[i].all(amount,
    int(quantity(string(amount)).asApproximateFloat()) % (variables.pageNames[i] == 'hugepages-1Gi' ? 1073741824 : 2097152) == 0))
  message: "shape.hugepagesPerZone: want the size of the pool, a multiple of the page size"
- expression: variables.zones.all(z, variables.pageBytes[z] == 0.0 || variables.pageBytes[z] < variables.memoryBytes[z])
  message: "shape.hugepagesPerZone: leaves nothing of memoryPerZone, which includes huge pages"
- expression: >-
    variables.deviceNames.all(name, size(name) <= 240 && !name.contains('kubernetes.io/') && !name.startsWith('requests.') &&
    name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
  message: "shape.devicesPerZone: want names with a domain, such as example.com/nic"
- expression: >-
    variables.deviceNames.map(name, variables.shape.devicesPerZone[name]).map(value, type(value) == list ? value : dyn([value]))
    .all(counts, counts.all(n, type(n) == int && n >= 0 && n <= 1024) && counts.exists(n, n > 0))
  message: "shape.devicesPerZone: want 1 to 1024 of each, or 0 for some zones of a list"
- expression: >-
    !has(variables.kubelet.reservedSystemCPUs) || string(variables.kubelet.reservedSystemCPUs).findAll('[0-9]+').all(n, int(n) < variables.cpus)
  message: "shape.kubelet.reservedSystemCPUs: names a CPU that the machine lacks; they are numbered from 0"
- expression: >-
    has(variables.kubelet.reservedSystemCPUs) ||
    ([0.0] + variables.reservations.filter(r, has(r.cpu)).map(r, quantity(r.cpu).asApproximateFloat())).sum() <= double(variables.cpus)
  message: "shape.kubelet: systemReserved and kubeReserved keep more CPUs than the machine has"
- expression: >-
    ([104857600.0] + variables.reservations.filter(r, has(r.memory)).map(r, quantity(r.memory).asApproximateFloat())).sum() <= variables.memoryBytes.sum()
  message: "shape.kubelet: systemReserved, kubeReserved and 100Mi for eviction keep more memory than the machine has"
- expression: >-
    !has(variables.kubelet.reservedMemory) || variables.kubelet.reservedMemory.all(r, r.numaNode < variables.shape.zones &&
    quantity(r.limits.memory).asApproximateFloat() + variables.pageBytes[r.numaNode] <= variables.memoryBytes[r.numaNode])
  message: "shape.kubelet.reservedMemory: names a zone that the machine lacks, or more memory than a zone has beside its huge pages"
