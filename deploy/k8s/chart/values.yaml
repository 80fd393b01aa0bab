# docs/kubernetes.md is the guide. A key that values.schema.json does not know is an error.

image:
  repository: ghcr.io/OWNER/agent-custody
  # Empty means the chart's appVersion.
  tag: ""
  # "sha256:...", which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# A harmless tool, `ping`, with an agent, a principal and an approver to try it with. Their
# private keys are in a Secret, so turn this off to guard tools of your own.
trial:
  enabled: true

# Ed25519 keys, as `agent-custody keygen` writes them. Give a public key as NAME: PEM, for
# example by `--set-file keys.approvers.alice=alice.pub`.
keys:
  # Signs receipts.
  gateway:
    # A Secret with gateway.key and gateway.pub. Empty means that the chart makes one, once.
    existingSecret: ""
  # Signs the log's heads.
  log:
    # A Secret with log.key and log.pub. Empty means that the chart makes one, once.
    existingSecret: ""
    # The public half of the key that you are about to change to, so that it is trusted first.
    next: ""
  # Who may sign grants.
  principals: {}
  # Who may approve calls. In a rule's trustedKeys, each is NAME.pub.
  approvers: {}
  # Public keys that sign no more, but that old receipts need.
  retired:
    gateway: {}
    log: {}
    principals: {}
    approvers: {}

# Mutual TLS is always on. Each certificate is in a Secret with tls.crt, tls.key and ca.crt:
# RELEASE-SERVICE-tls for a service, and RELEASE-client-NAME-tls for one of `clients`.
tls:
  # Who makes those Secrets: helm, cert-manager, or existing for you.
  source: helm
  # How long a certificate lasts. With helm, only an upgrade in its last half renews it.
  days: 365
  certManager:
    # {name, kind, group} of an issuer that fills ca.crt. Empty means a CA for this release alone.
    issuerRef: {}

# Callers that get a certificate, for the name NAME.client.RELEASE.NAMESPACE. The roles are
# approver and enforcer on approvals, reader on the log, and auditor on the verifier. A client
# with no role can still be an agent, by its certificateName. Set one to null to remove it.
clients:
  approver:
    roles: [approver]
  auditor:
    roles: [auditor, reader]

gateway:
  # More than one needs `database`.
  replicas: 1
  # Keeps journals and receipts in PostgreSQL, not on the volume.
  database:
    # A Secret whose `key` holds a libpq URL.
    existingSecret: ""
    key: url
    # Its entry, if any, that holds the CA of the server's certificate.
    caKey: ""
  # Keys of gateway.json (docs/configuration.md), such as upstreams, agents, precommit and
  # capture. The chart sets those for keys, stores and the other services.
  config: {}
  # The Cedar policy.
  policy: ""
  # The digests of revoked grants.
  revokedGrants: []
  # More files beside gateway.json, as NAME: TEXT, such as grants. Not for secrets.
  files: {}
  # Send the log only hashes, so that it holds nothing of a call.
  hashOnly: false
  # Demand a certificate from the CA even of an agent that has a bearer token.
  requireClientCertificate: false
  # MCP, on port 8790 of the Service RELEASE-mcp.
  http:
    enabled: true
    # Serve plain HTTP, because a proxy in front ends TLS.
    behindProxy: false
  # The keys from here on mean the same for each service that has them.
  # More names for its certificate.
  dnsNames: []
  network:
    # The NetworkPolicy peers that may reach its gRPC port, and those for its HTTP port.
    grpcFrom: &agents
      - podSelector:
          matchLabels:
            agent-custody/agent: "true"
    httpFrom: *agents
    # More egress rules. The gateway needs one for each upstream outside its pod.
    egress: []
  # A claim for each replica. Kubernetes does not let an upgrade change these.
  storage:
    size: 10Gi
    # Empty means the cluster's default.
    className: ""
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    # A gateway takes about 1Gi when a long outage of the log has filled its outbox.
    limits: { memory: 2Gi }
  extraArgs: []
  # These go into the pod as they are.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  # Each of these two gets the services' securityContext, unless it has its own.
  initContainers: []
  # Containers that start before the service and stop after it, such as an MCP server.
  sidecars: []
  podAnnotations: {}
  podLabels: {}
  # No token of it is mounted.
  serviceAccountName: ""

approvals:
  # More than one needs `database`, or `sharedClaim` with neither requests nor budgets.
  replicas: 1
  # Keeps spent ids, requests and operations in PostgreSQL, not on the volume.
  database:
    existingSecret: ""
    key: url
    caKey: ""
  # A ReadWriteMany claim of yours, for the markers of spent approvals alone.
  sharedClaim: ""
  # The rules (docs/approvals.md), such as {tool: stripe.refund, minApprovers: 2}.
  tools: []
  maxLifetimeSeconds: 900
  # Also takes the keys of approvals.requests (docs/configuration.md), such as inboxUrl.
  requests:
    # Without requests, a call must bring its approval.
    enabled: true
  # For payments (docs/payments.md), such as {id: refunds, currency: GBP, limit: 500000}.
  budgets: []
  # More callers, as ROLE: [a name in the certificate].
  allow: {}
  # The web inbox, on port 8795. It needs requests.inboxUrl, the address where people open it.
  http:
    enabled: false
    behindProxy: false
  dnsNames: []
  network:
    # Besides the gateway.
    grpcFrom: []
    httpFrom: []
    # A webhook needs a rule.
    egress: []
  storage:
    size: 1Gi
    className: ""
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  initContainers: []
  sidecars: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountName: ""

translog:
  # More than one needs `database`.
  replicas: 1
  # Keeps the log in PostgreSQL, not on the volume.
  database:
    existingSecret: ""
    key: url
    caKey: ""
  # The name in its signed heads, which can never change. Empty means RELEASE.NAMESPACE.
  logId: ""
  allow: {}
  # The routes for auditors and monitors, on port 8787.
  http:
    enabled: false
    behindProxy: false
  dnsNames: []
  network:
    # Besides the gateway.
    grpcFrom: []
    httpFrom: []
    # A C2SP witness needs a rule.
    egress: []
  storage:
    size: 10Gi
    className: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  # Such as --public-url (docs/log.md).
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  initContainers: []
  sidecars: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountName: ""

verifier:
  # It has no state, so any number will do.
  replicas: 1
  allow: {}
  dnsNames: []
  network:
    grpcFrom: []
    egress: []
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }
  # Such as --require-approvers=stripe.refund=2 (docs/verify.md).
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  initContainers: []
  sidecars: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountName: ""

# For the one upgrade that takes a release from volumes to PostgreSQL. See the guide first.
moveToDatabase: false

# For the pods of all four services.
pods:
  # "[::]" in an IPv6 cluster.
  listenAddress: 0.0.0.0
  # The user, group and fsGroup. Null leaves them to the platform.
  user: 65532
  # How long a pod goes on serving once it is told to stop, while it leaves its Services.
  drainDelaySeconds: 10
  # How long it has in all. The chart demands more than the delay plus any upstream's timeoutMs.
  terminationGracePeriodSeconds: 90
  # For each service's disruption budget.
  maxUnavailable: 1
  # A service's replicas are spread over these node labels, where that is possible.
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Denies all traffic but the services' own, this, and what each service's `network` lists.
networkPolicy:
  enabled: true
  # The peers that may scrape.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Where port 53 may be reached. Empty means anywhere, which also suits a node-local cache.
  dnsTo: []
  # For services that have a `database`. An empty `to` means anywhere, on this port.
  database:
    to: []
    port: 5432

monitoring:
  # These two need the Prometheus Operator, and the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for each dashboard, for Grafana's sidecar to find.
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"
