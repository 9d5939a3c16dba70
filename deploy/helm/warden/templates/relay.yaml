{{- if .Values.kafka.brokers }}
{{ include "warden.deployment" (dict "root" . "component" "relay" "args" (list "relay")) }}
{{- end }}
