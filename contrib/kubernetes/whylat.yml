# Runs `whylat watch` on each node, and labels its metrics by pod and container.
#
# Push the result of `make image` to your registry and name it under "image". Then:
#   kubectl apply -f whylat.yml
#   kubectl -n whylat logs daemonset/whylat
#   kubectl -n whylat exec POD -- sh -c 'whylat report /var/lib/whylat/flights/*'
# The flight recordings go with their pod. To keep them, make "recordings" a hostPath.
#
# The metrics name the processes of all pods, and have no authentication. So they listen on the
# pod's address and not on the node's, and only the namespace "monitoring" is let in. That takes a
# network plugin that enforces NetworkPolicy. Without one, every pod can read them.
#
# The pod is root among the node's processes, and can read all kernel memory: let only admins into
# its namespace. Page faults are traced only where kernel.perf_event_paranoid is at most 2.
apiVersion: v1
kind: Namespace
metadata:
  name: whylat
  labels:
    # The lower levels forbid hostPID, hostPath and both capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: whylat
  namespace: whylat
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: whylat
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9747
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: whylat
  namespace: whylat
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: whylat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: whylat
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9747"
    spec:
      hostPID: true # to find the cgroup of a delayed thread
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      containers:
        - name: whylat
          image: localhost/whylat:0.1.0
          args:
            - watch
            - --threshold=10ms
            - --listen=[$(POD_IP)]:9747
            - --flight-dir=/var/lib/whylat/flights
            - --flight-above=100ms
            - --flight-quota=100M
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - {name: metrics, containerPort: 9747}
          readinessProbe: # whylat would take an httpGet for a scraper.
            tcpSocket:
              port: metrics
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            runAsUser: 0 # Kubernetes gives capabilities to no other user.
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON] # Linux 5.10 also needs SYS_RESOURCE.
            seccompProfile:
              type: RuntimeDefault # It must allow bpf and perf_event_open, as containerd's does.
          volumeMounts:
            # The container's own mount does not show the cgroups of other pods.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: recordings, mountPath: /var/lib/whylat}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: recordings
          emptyDir: {sizeLimit: 200Mi}
