# What the Job and the service share, and both of them. docs/kubernetes.md explains it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml, serve.yaml]
images:
  - {name: hutch, newName: localhost/hutch, newTag: 0.1.0}
configMapGenerator:
  - {name: hutch-cluster, files: [policy.ini=cluster.ini]}
  - {name: hutch-policy, files: [policy.ini, run-task]}
