{{- with $port := include "arguendo.port" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name | quote }}
  labels: {{- include "arguendo.labels" $ | nindent 4 }}
  annotations: {{ toJson $.Values.service.annotations }}
spec:
  type: {{ $.Values.service.type }}
  selector: {{- include "arguendo.selector" $ | nindent 4 }}
  # There is no other pod to turn to, and one that is not ready can still say why.
  publishNotReadyAddresses: true
  ports:
    - name: tls
      port: {{ $.Values.service.port | default $port }}
      targetPort: tls
{{- end }}
