# A StatefulSet never runs two pods on one ledger, and leaves its claim behind when it is deleted.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "arguendo.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name | quote }}
  # By default, a pod that never got ready would hold up the upgrade that mends its config.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "arguendo.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "arguendo.labels" . | nindent 8 }}
      annotations:
        # A new config needs a restart. A new roster or certificate does not.
        checksum/config: {{ include "arguendo.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        {{- with .Values.user }}
        runAsUser: {{ int64 . }}
        runAsGroup: {{ int64 . }}
        fsGroup: {{ int64 . }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- if include "arguendo.joins" . }}
      initContainers:
        - name: join
          args: [join, --config, /etc/arguendo/config.toml]
          {{- include "arguendo.container" . | nindent 10 }}
            - name: ARGUENDO_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.join.secret }}, key: {{ quote .Values.join.key }}, optional: true}
      {{- end }}
      containers:
        - name: {{ .Values.role }}
          args: [{{ eq .Values.role "site" | ternary "agent" "coordinator" }}, --config, /etc/arguendo/config.toml]
          {{- include "arguendo.container" . | nindent 10 }}
          ports:
            {{- with include "arguendo.port" . }}
            - {name: tls, containerPort: {{ . }}}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: 9300}
            {{- end }}
          # The kubelet's own gRPC probe cannot show a certificate.
          startupProbe:
            exec: {command: [arguendo, health, /tmp/health.sock, --alive]}
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 60
          # A restart would not bring back a coordinator that is away, or empty a full disk.
          livenessProbe:
            exec: {command: [arguendo, health, /tmp/health.sock, --alive]}
            periodSeconds: 60
            timeoutSeconds: 15
            failureThreshold: 10
          readinessProbe:
            exec: {command: [arguendo, health, /tmp/health.sock]}
            periodSeconds: 20
            timeoutSeconds: 15
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ .Release.Name | quote }}}
              {{- if not (include "arguendo.joins" .) }}
              - secret:
                  name: {{ required "set tls.secret to the Secret that holds the party's key, or join.secret to one with a token" .Values.tls.secret | quote }}
                  items:
                    - {key: {{ quote .Values.tls.ca }}, path: tls/ca.pem}
                    - {key: {{ quote .Values.tls.cert }}, path: tls/cert.pem}
                    - {key: {{ quote .Values.tls.key }}, path: tls/key.pem}
              {{- end }}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
        {{- range $kind, $source := deepCopy .Values.data }}
        {{- /* The kubelet gives a source's files to fsGroup unless the source itself is read-only.
               These kinds have no such field: they are the pod's own copy, or are never given. */}}
        {{- if not (has $kind (list "configMap" "secret" "projected" "ephemeral" "emptyDir" "hostPath" "image")) }}
        {{- $_ := set $source "readOnly" true }}
        {{- end }}
        - {{ dict "name" "data" $kind $source | toJson }}
        {{- end }}
        {{- with .Values.state.existingClaim }}
        - name: state
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
  {{- if not .Values.state.existingClaim }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.state.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.state.size }}}
  {{- end }}
