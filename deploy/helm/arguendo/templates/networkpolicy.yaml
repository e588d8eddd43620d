{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "arguendo.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "arguendo.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with include "arguendo.port" . }}
    - ports: [{port: {{ . }}}]
      from: {{ toJson $policy.from }}
    {{- end }}
    {{- if .Values.metrics.enabled }}
    - ports: [{port: 9300}]
      from: {{ toJson $policy.metricsFrom }}
    {{- end }}
  egress:
    {{- if eq .Values.role "site" }}
    {{- $port := include "arguendo.outboundPort" . }}
    - ports:
        - port: {{ $port }}
        {{- if and (include "arguendo.joins" .) (not .Values.config.proxy) }}
        - port: {{ .Values.join.port | default (add1 $port) }}
        {{- end }}
      to: {{ toJson $policy.to }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
      to: {{ toJson $policy.dns }}
    {{- end }}
    {{- range $policy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
