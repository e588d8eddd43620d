{{- define "arguendo.selector" -}}
app.kubernetes.io/name: arguendo
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "arguendo.labels" -}}
{{ include "arguendo.selector" . }}
app.kubernetes.io/component: {{ .Values.role }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The port on which the party listens. Empty for a site that opens none. */}}
{{- define "arguendo.port" -}}
{{- if eq .Values.role "coordinator" }}7300{{ else if .Values.config.advertise }}7301{{ end }}
{{- end }}

{{/* The port that a site dials: its proxy's, or else its coordinator's. */}}
{{- define "arguendo.outboundPort" -}}
{{- $address := .Values.config.proxy | default .Values.config.coordinator | trimSuffix "/" }}
{{- regexFind ":[0-9]+$" $address | trimPrefix ":" | required "config.coordinator and config.proxy must end in :PORT" }}
{{- end }}

{{/* Not empty for a site that joins by a token. Values that an older chart stored have no `join`. */}}
{{- define "arguendo.joins" -}}
{{- if (.Values.join).secret }}
  {{- if ne .Values.role "site" }}{{ fail "only a site joins by a token" }}{{ end }}
  {{- if .Values.tls.secret }}{{ fail "set join.secret or tls.secret, and not both" }}{{ end -}}
  yes
{{- end }}
{{- end }}

{{/* What the party's container and the one that joins have in common. */}}
{{- define "arguendo.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# Whole volumes, since a subPath would never see a renewed certificate or a new table.
volumeMounts:
  - {name: config, mountPath: /etc/arguendo, readOnly: true}
  - {name: state, mountPath: /var/lib/arguendo}
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.data }}
  - {name: data, mountPath: /data, readOnly: true}
  {{- end }}
env:
  # The libraries would start a thread for each core of the node, whatever the limit.
  - {name: OMP_NUM_THREADS, value: "1"}
  - {name: OPENBLAS_NUM_THREADS, value: "1"}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "arguendo.config" -}}
{{- $config := deepCopy .Values.config }}
{{- range list "state" "health_socket" "listen" "roster" "metrics_listen" }}
  {{- if hasKey $config . }}{{ fail (printf "the chart sets config.%s. Take it out of your values" .) }}{{ end }}
{{- end }}
{{- $tls := dict "ca" "/etc/arguendo/tls/ca.pem" "cert" "/etc/arguendo/tls/cert.pem" "key" "/etc/arguendo/tls/key.pem" }}
{{- $ours := dict "state" "/var/lib/arguendo/state" "health_socket" "/tmp/health.sock" "tls" $tls }}
{{- if include "arguendo.joins" . }}
  {{- $_ := set $ours "study_schema" "/var/lib/arguendo/schema.toml" }}
  {{- $_ := set $tls "from_coordinator" true }}
  {{- range list "ca" "cert" "key" }}{{ $_ := set $tls . (printf "/var/lib/arguendo/tls/%s.pem" .) }}{{ end }}
{{- end }}
{{- with include "arguendo.port" . }}
  {{- $_ := set $ours "listen" (printf "0.0.0.0:%s" .) }}
{{- end }}
{{- if eq .Values.role "coordinator" }}
  {{- $_ := set $ours "roster" "/etc/arguendo/roster.toml" }}
  {{- if .Values.metrics.enabled }}
    {{- /* The metrics alone are plaintext: the setting never turns [tls] off. */}}
    {{- $_ := merge $ours (dict "metrics_listen" "0.0.0.0:9300" "insecure_plaintext" true) }}
  {{- end }}
{{- else }}
  {{- range list "name" "coordinator" "data" }}
    {{- $_ := required (printf "a site needs config.%s" .) (get $config .) }}
  {{- end }}
  {{- if kindIs "string" $config.data }}{{ $_ := set $config "data" (dict "path" $config.data) }}{{ end }}
  {{- if and $config.data.path (not .Values.data) }}
    {{- fail "config.data.path needs a volume: set data, which is mounted at /data" }}
  {{- end }}
  {{- if .Values.metrics.enabled }}{{ fail "only the coordinator serves metrics" }}{{ end }}
{{- end }}
{{- /* Helm reads every number as a float. */}}
{{- regexReplaceAll `(?m)^(\s*\w+ = \d+)\.0$` (mergeOverwrite $config $ours | toToml) "${1}" }}
{{- end }}
