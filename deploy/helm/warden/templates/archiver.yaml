{{- $volumes := list (dict "name" "log-key" "configMap" (dict "name" .Values.keys.publicConfigMapName)) -}}
{{- $mounts := list (dict "name" "log-key" "mountPath" "/var/lib/warden-public" "readOnly" true) -}}
{{- $args := list "archiver" "--key=/var/lib/warden-public/log.key" -}}
{{ include "warden.deployment" (dict "root" . "component" "archiver" "args" $args "volumes" $volumes "mounts" $mounts) }}
