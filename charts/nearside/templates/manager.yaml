{{ include "nearside.manager" . }}
