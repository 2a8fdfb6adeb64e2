# One task for each index. The claim "hutch-fleet" has the project and the tasks, and gets the results.
apiVersion: batch/v1
kind: Job
metadata:
  name: hutch-tasks
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 2
  backoffLimitPerIndex: 3
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    spec:
      restartPolicy: Never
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
          command: [bash, /run/config/hutch/run-task]
          env:
            - {name: XDG_CONFIG_HOME, value: /run/config}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits: {cpu: 1, memory: 2Gi, devic.es/kvm: 1}
          volumeMounts:
            - {name: home, mountPath: /home/hutch}
            - {name: tmp, mountPath: /tmp}
            - {name: cluster, mountPath: /etc/hutch}
            - {name: policy, mountPath: /run/config/hutch}
            - {name: secrets, mountPath: /run/secrets/hutch}
            - {name: fleet, mountPath: /fleet}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: cluster, configMap: {name: hutch-cluster}}
        - {name: policy, configMap: {name: hutch-policy}}
        - {name: secrets, secret: {secretName: hutch-secrets, optional: true}}
        - {name: fleet, persistentVolumeClaim: {claimName: hutch-fleet}}
