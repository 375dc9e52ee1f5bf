package host

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// FilesOf returns the files in a module's ConfigMap, by name.
func FilesOf(configMap *corev1.ConfigMap) map[string]string {
	files := map[string]string{}
	maps.Copy(files, configMap.Data)
	for name, content := range configMap.BinaryData { // where kubectl puts a file that is not UTF-8
		files[name] = string(content)
	}
	return files
}
