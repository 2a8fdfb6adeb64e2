# hutch serve. The Secret "hutch-serve" has its key, and tls.crt and tls.key for the service's name.
apiVersion: v1
kind: Service
metadata:
  name: hutch
spec:
  selector: {app: hutch-serve}
  ports:
    - {port: 443, targetPort: 4882}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hutch-serve
spec:
  # A sandbox lives in one server. For more, make further services.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: hutch-serve}
  template:
    metadata:
      labels: {app: hutch-serve}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: Localhost, localhostProfile: hutch.json}
        # The runtime's own profile forbids the mounts that jails are made of.
        appArmorProfile: {type: Unconfined}
      containers:
        - name: hutch
          image: hutch
          args: [serve, --listen, "0.0.0.0:4882", --tls-cert, /run/secrets/serve/tls.crt, --tls-key, /run/secrets/serve/tls.key]
          env:
            - {name: XDG_CONFIG_HOME, value: /run/config}
            - {name: HUTCH_API_KEY, valueFrom: {secretKeyRef: {name: hutch-serve, key: key}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits: {cpu: 2, memory: 4Gi, devic.es/kvm: 1}
          readinessProbe:
            tcpSocket: {port: 4882}
          volumeMounts:
            - {name: home, mountPath: /home/hutch}
            - {name: tmp, mountPath: /tmp}
            - {name: cluster, mountPath: /etc/hutch}
            - {name: policy, mountPath: /run/config/hutch}
            - {name: secrets, mountPath: /run/secrets/hutch}
            - {name: serve, mountPath: /run/secrets/serve}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: cluster, configMap: {name: hutch-cluster}}
        - {name: policy, configMap: {name: hutch-policy}}
        - {name: secrets, secret: {secretName: hutch-secrets, optional: true}}
        - {name: serve, secret: {secretName: hutch-serve}}
