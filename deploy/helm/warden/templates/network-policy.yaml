{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $dns := dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")) }}
{{- range $component := list "api" "relay" "archiver" "migrate" }}
{{- $process := dict "root" $ "component" $component }}
{{- $isApi := eq $component "api" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "warden.metadata" $process | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "warden.selectorLabels" $process | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- $egress := concat (list $dns) $policy.egress }}
  {{- if $isApi }}
  {{- /* Replicas forward calls to their leader. */}}
  {{- $replicas := list (dict "podSelector" (dict "matchLabels" (include "warden.selectorLabels" $process | fromYaml))) }}
  {{- $peerPorts := list (dict "port" 8711) }}
  {{- $egress = concat $egress $policy.apiEgress (list (dict "to" $replicas "ports" $peerPorts)) }}
  ingress:
    - {{ dict "from" $replicas "ports" $peerPorts | toJson }}
    {{- /* A rule with an empty `from` would admit everyone. */}}
    {{- with $policy.apiClients }}
    - from: {{ toJson . }}
      ports: [{ port: 8710 }]
    {{- end }}
  {{- end }}
  egress: {{ toJson $egress }}
{{- end }}
{{- end }}
