# As many of the chart's values as go together. The recorder adds licenseKeys.
clusterId: prod-west
azure:
  subscriptionId: 5ab5c81b-0000-4000-8000-000000000001
  resourceGroup: vms
  locations: [eastus]
  subnets:
    eastus: /subscriptions/5ab5c81b-0000-4000-8000-000000000001/resourceGroups/net/providers/Microsoft.Network/virtualNetworks/east/subnets/vms
  nsgs:
    eastus: /subscriptions/5ab5c81b-0000-4000-8000-000000000001/resourceGroups/net/providers/Microsoft.Network/networkSecurityGroups/east
  imagePrefixes: [/subscriptions/5ab5c81b-0000-4000-8000-000000000001/resourceGroups/images/]
  costScope: billingProfile
  workloadIdentity: {clientId: 11111111-0000-4000-8000-000000000001, tenantId: 22222222-0000-4000-8000-000000000001}
  billingExistingSecret: billing
ledger:
  existingSecret: ledger
  whenDown: hold
  maintenance: false
  persistence: {enabled: true, existingClaim: "", storageClass: fast, size: 2Gi, keep: false, annotations: {team: platform}}
countOtherSpend: true
notify: {existingSecret: notify}
logLevel: debug
image: {repository: registry.example.com/creditgate, tag: pinned, digest: "", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
replicaCount: 2
podDisruptionBudget: {enabled: true, maxUnavailable: 50%}
crds: {enabled: true, keep: false}
webhook:
  existingSecret: ""
  caBundle: ""
  certManager: {enabled: true, issuerRef: {kind: ClusterIssuer, name: internal}}
  annotations: {team: platform}
rbac:
  aggregate: true
  publicLease: false
  readers: [{kind: Group, name: developers}, {kind: ServiceAccount, name: ci, namespace: tools}]
serviceAccount: {annotations: {team: platform}}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 10.0.0.0/8}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  egress: [{ports: [{port: 443}]}]
serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true, namespace: monitoring, labels: {grafana_dashboard: "1"}, annotations: {folder: Cost}}
extraEnv: [{name: CREDITGATE_RETENTION_MONTHS, value: "24"}]
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /etc/roots}]
resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
podSecurityContext: {runAsUser: 1000}
securityContext: {readOnlyRootFilesystem: true}
podAnnotations: {team: platform}
podLabels: {team: platform}
priorityClassName: system-cluster-critical
nodeSelector: {pool: system}
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
