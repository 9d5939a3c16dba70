{{- define "warden.apiProbes" -}}
ports: [{ name: http, containerPort: 8710 }, { name: peer, containerPort: 8711 }]
startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: { path: /healthz, port: http }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 5
  timeoutSeconds: 5
# Keeps serving until the endpoints no longer list this pod.
lifecycle:
  preStop: { sleep: { seconds: 5 } }
{{- end -}}

{{- $api := dict "root" . "component" "api" -}}
{{- $volumes := list (dict "name" "keys" "secret" (dict "secretName" .Values.keys.secretName "defaultMode" 288)) -}}
{{- $mounts := list (dict "name" "keys" "mountPath" "/var/lib/warden" "readOnly" true) -}}
{{- $mounts = append $mounts (dict "name" "state" "mountPath" "/var/lib/warden-state") -}}
{{- with .Values.api.stateClaimName -}}
{{- $volumes = append $volumes (dict "name" "state" "persistentVolumeClaim" (dict "claimName" .)) -}}
{{- end -}}
{{- /* The state is in a subdirectory, because Warden ignores a directory that every user can write to. */ -}}
{{- $env := dict "WARDEN_PIPELINE" "none" "WARDEN_STATE_DIR" "/var/lib/warden-state/heads" "WARDEN_PEER_PORT" "8711" -}}
{{- $workload := merge (dict "args" (list "serve") "env" $env "volumes" $volumes "mounts" $mounts "probes" (include "warden.apiProbes" .)) $api -}}
{{- if .Values.api.stateClaimName -}}
{{ include "warden.deployment" $workload }}
{{- else -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "warden.metadata" $api | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  serviceName: {{ include "warden.name" $api }}
  # No pod is ready during lost commits, and that must not keep the other pods from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "warden.selectorLabels" $api | nindent 6 }}
  template:
    {{- include "warden.podTemplate" $workload | nindent 4 }}
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.api.state.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.api.state.size }} }
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "warden.metadata" $api | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "warden.selectorLabels" $api | nindent 4 }}
  ports: [{ name: http, port: {{ .Values.service.port }}, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "warden.metadata" $api | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "warden.selectorLabels" $api | nindent 6 }}
