apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "arguendo.labels" . | nindent 4 }}
data:
  config.toml: {{ include "arguendo.config" . | toJson }}
  {{- if eq .Values.role "coordinator" }}
  roster.toml: {{ required "the coordinator needs a roster: pass --set-file roster=ca/roster.toml" .Values.roster | toJson }}
  {{- end }}
