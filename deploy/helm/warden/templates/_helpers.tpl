{{/* The templates that take a dictionary need `root` (the chart's context) and `component`. */}}

{{- define "warden.name" -}}
{{- printf "%s-%s" (.root.Release.Name | trunc 52 | trimSuffix "-") .component -}}
{{- end -}}

{{- define "warden.selectorLabels" -}}
app.kubernetes.io/name: warden
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{- define "warden.metadata" -}}
name: {{ include "warden.name" . }}
labels:
  {{- include "warden.selectorLabels" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}

{{/* The pod template of one process. Also takes `args`, and optionally `env`, `volumes`, `mounts` and `probes`. */}}
{{- define "warden.podTemplate" -}}
{{- $values := .root.Values -}}
{{- $process := get $values .component -}}
{{- $env := dict -}}
{{- if $values.kafka.brokers -}}
{{- $env = dict "KAFKA_BROKERS" $values.kafka.brokers "KAFKA_TOPIC" $values.kafka.topic -}}
{{- end -}}
{{- $env = mergeOverwrite $env (.env | default dict) $values.env $process.env -}}
metadata:
  labels:
    {{- include "warden.selectorLabels" . | nindent 4 }}
spec:
  restartPolicy: {{ eq .component "migrate" | ternary "Never" "Always" }}
  automountServiceAccountToken: false
  # Kubernetes would otherwise set WARDEN_PORT to a URL for a service named warden.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 35
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "warden.selectorLabels" . | nindent 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" $values.image.repository (toString ($values.image.tag | default .root.Chart.AppVersion)) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{ toJson .args }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      envFrom:
        - secretRef: { name: {{ quote $process.secretName }} }
        {{- if and $values.kafka.secretName (ne .component "migrate") }}
        - secretRef: { name: {{ quote $values.kafka.secretName }} }
        {{- end }}
      env:
        # Listed so that a secret without it stops the pod. Warden would otherwise start its embedded database.
        - name: DATABASE_URL
          valueFrom:
            secretKeyRef: { name: {{ quote $process.secretName }}, key: DATABASE_URL }
        {{- if and (eq .component "api") (not (hasKey $env "WARDEN_PEER_HOST")) }}
        - name: WARDEN_PEER_HOST
          valueFrom:
            fieldRef: { fieldPath: status.podIP }
        {{- end }}
        {{- range $name, $value := $env }}
        - { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
        {{- end }}
      resources: {{ toJson $process.resources }}
      volumeMounts: {{ concat (list (dict "name" "tmp" "mountPath" "/tmp")) (.mounts | default list) $values.extraVolumeMounts | toJson }}
      {{- with .probes }}
      {{- . | nindent 6 }}
      {{- end }}
  volumes: {{ concat (list (dict "name" "tmp" "emptyDir" dict)) (.volumes | default list) $values.extraVolumes | toJson }}
{{- end -}}

{{/* A Deployment. Takes the arguments of warden.podTemplate. */}}
{{- define "warden.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "warden.metadata" . | nindent 2 }}
spec:
  replicas: {{ (get .root.Values .component).replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "warden.selectorLabels" . | nindent 6 }}
  template:
    {{- include "warden.podTemplate" . | nindent 4 }}
{{- end -}}
