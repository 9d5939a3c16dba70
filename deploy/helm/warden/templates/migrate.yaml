{{- $migrate := .Values.migrate -}}
{{- $args := list "migrate" (print "--api-role=" $migrate.apiRole) (print "--relay-role=" $migrate.relayRole) (print "--archiver-role=" $migrate.archiverRole) -}}
{{- if $migrate.keepControls }}{{ $args = append $args "--keep-controls" }}{{ end -}}
{{- $job := dict "root" . "component" "migrate" "args" $args -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "warden.metadata" $job | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    {{- include "warden.podTemplate" $job | nindent 4 }}
