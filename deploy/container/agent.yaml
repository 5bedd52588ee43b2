# An agent on every node. It enrols with the key "token" of the secret tracewell-enrol.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: tracewell-agent}
spec:
  selector: {matchLabels: {app: tracewell-agent}}
  template:
    metadata: {labels: {app: tracewell-agent}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostPID: true # events name tasks by the node's ids
      tolerations: [{operator: Exists}]
      containers:
        - name: agent
          image: tracewell
          command: [tracewell, agent, --url, "https://tracewell:7443", --token-file, /enrol/token, --name, $(NODE)]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          resources: {requests: {cpu: 20m, memory: 64Mi}}
          securityContext: {runAsUser: 0, privileged: true}
          volumeMounts:
            - {name: tracefs, mountPath: /sys/kernel/tracing}
            - {name: state, mountPath: /var/lib/tracewell-agent}
            - {name: enrol, mountPath: /enrol, readOnly: true}
      volumes:
        - {name: tracefs, hostPath: {path: /sys/kernel/tracing}}
        - {name: state, hostPath: {path: /var/lib/tracewell-agent, type: DirectoryOrCreate}}
        - {name: enrol, secret: {secretName: tracewell-enrol}}
