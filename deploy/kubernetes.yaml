# Three nodes, for Kubernetes 1.30 or later. They need your own image, and a Secret named sluice
# with the keys password and cluster-secret: see docs/deploying.md.
apiVersion: v1
kind: Service
metadata:
  name: sluice
  labels:
    app.kubernetes.io/name: sluice
spec:
  selector:
    app.kubernetes.io/name: sluice
  ports:
    - {name: redis, port: 7379, targetPort: redis}
    - {name: http, port: 8379, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: sluice-peers
  labels:
    app.kubernetes.io/name: sluice
spec:
  clusterIP: None
  # No node is ready until they have found each other.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: sluice
  ports:
    - {name: redis, port: 7379, targetPort: redis}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice
  labels:
    app.kubernetes.io/name: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice
  labels:
    app.kubernetes.io/name: sluice
spec:
  serviceName: sluice-peers
  replicas: 3 # as many as --peers names
  # A new cluster needs all its nodes at once. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 15
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sluice
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8379"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add SLUICE_* variables
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: sluice
      containers:
        - name: sluice
          image: sluice:local # built from deploy/Dockerfile
          args:
            - serve
            - --listen=0.0.0.0:7379
            - --advertise=$(POD).sluice-peers.$(NAMESPACE).svc:7379
            - --peers=sluice-0.sluice-peers.$(NAMESPACE).svc:7379,sluice-1.sluice-peers.$(NAMESPACE).svc:7379,sluice-2.sluice-peers.$(NAMESPACE).svc:7379
            - --http=0.0.0.0:8379
            - --http-hosts=sluice,sluice.$(NAMESPACE),sluice.$(NAMESPACE).svc,sluice.$(NAMESPACE).svc.cluster.local
            - --log-format=json
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # As variables, these also serve `kubectl exec sluice-0 -- sluice status`.
            - {name: SLUICE_PASSWORD_FILE, value: /run/secrets/sluice/password}
            - {name: SLUICE_CLUSTER_SECRET_FILE, value: /run/secrets/sluice/cluster-secret}
          ports:
            - {name: redis, containerPort: 7379}
            - {name: http, containerPort: 8379}
          startupProbe: # allows ten minutes to load a snapshot
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending new clients
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi} # keys and values may take half, and stalled clients 640 MB
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /run/secrets/sluice, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: sluice}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
