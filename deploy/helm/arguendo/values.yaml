# One release runs one party. docs/deployment.md has an example.

# "site" or "coordinator".
role: ""

image:
  # Build the Dockerfile, and push it to a registry that the cluster reads.
  repository: arguendo
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The party's config.toml, as in docs/deployment.md. A site needs `name`, `coordinator` and `data`.
# The chart sets `state`, `health_socket`, `listen`, `roster`, `metrics_listen` and the files of `tls`.
# With no `policy`, a site gives only totals with noise, within a lifetime budget. To trust the
# coordinator's host with exact sums for one plan, run `arguendo console` in the pod. To do so for
# good, set `policy: {allow_exact: true}`.
config: {}

# For a site that was invited: an existing Secret with its token, and the token's name in it. The
# pod makes its key on the state's volume, and renews its certificate. Once it has joined, the Secret
# may go.
join:
  secret: ""
  key: token
  # The coordinator's port for joining. By default the one after that of `config.coordinator`.
  port: null

# For any other party: an existing Secret with its key and certificates, and the name of each in it.
tls:
  secret: ""
  ca: ca.pem
  cert: cert.pem
  key: key.pem

# For a site: any volume source, which is attached and mounted read-only, at /data. Its files keep
# their owners, so `user` must be able to read them. A database needs none.
data: {}

# For the coordinator: the text of roster.toml, as by --set-file roster=ca/roster.toml.
roster: ""

# The volume claim for the ledger, or for the coordinator's runs. It outlasts the release.
state:
  size: 1Gi
  # By default the cluster's. A network volume must honour file locks and fsync, and is untested.
  storageClass: ""
  # A claim of your own, such as one restored from a backup, in place of a new one.
  existingClaim: ""

# The coordinator always has a Service. A site has one only if `config.advertise` is set.
service:
  type: ClusterIP
  # By default 7300 for the coordinator, and 7301 for a site.
  port: null
  annotations: {}

# For the coordinator: Prometheus metrics, over plain HTTP on the pod's port 9300.
metrics:
  enabled: false

# A site may dial only DNS and its coordinator's or proxy's ports. Each list holds NetworkPolicy
# peers. An empty one means any address, on those ports alone. Some network plug-ins ignore policies.
networkPolicy:
  enabled: true
  # Who may reach the Service.
  from: []
  # Where a site's coordinator is, or its proxy if `config.proxy` is set.
  to: []
  # Where a site's name server is.
  dns: []
  # Who may read the metrics. By default, the pods of the release's own namespace.
  metricsFrom:
    - podSelector: {}
  # Whole egress rules, for a site's database or for direct links to other sites.
  extraEgress: []

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {cpu: "2", memory: 4Gi}

# The user and group of the process and its files. With null the cluster chooses, as OpenShift does.
user: 10001

# More variables. `config` is kept in a ConfigMap, so give a database's password here, as PGPASSWORD
# from a Secret.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
