# One server with its own volume. Set the image to where you pushed the Containerfile's.
apiVersion: v1
kind: Service
metadata: {name: tracewell}
spec:
  selector: {app: tracewell}
  ports: [{name: https, port: 7443}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: tracewell}
spec:
  serviceName: tracewell
  replicas: 1
  selector: {matchLabels: {app: tracewell}}
  template:
    metadata: {labels: {app: tracewell}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: tracewell
          command: [tracewelld, --data, /data/tracewell, --listen, "0.0.0.0:7443", --name, tracewell, --log-format, json]
          ports: [{name: https, containerPort: 7443}]
          readinessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}}
          resources: {requests: {cpu: "1", memory: 2Gi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
