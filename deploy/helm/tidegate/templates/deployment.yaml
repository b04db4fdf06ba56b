{{- include "tidegate.check" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tidegate.name" . }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  selector:
    matchLabels: {{- include "tidegate.selector" . | nindent 6 }}
  {{- if .Values.persistence.enabled }}
  # One process locks data_dir.
  strategy: { type: Recreate }
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- end }}
  template:
    metadata:
      labels: {{- merge (include "tidegate.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $own := dict "checksum/restart-only-settings" (include "tidegate.restartHash" .) }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9902" }}
      annotations: {{- merge $own (.Values.podAnnotations | default dict) $scrape | toYaml | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.deadlineSeconds 10 }}
      automountServiceAccountToken: false
      # They would set variables named TIDEGATE_*, after this chart's Services.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tidegate.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: tidegate
          {{- with .Values.image }}
          image: {{ ternary (printf "%s:%s" .repository .tag) (printf "%s@%s" .repository .digest) (empty .digest) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [run, -c, /etc/tidegate/tidegate.yaml]
          {{- if or .Values.secrets .Values.env }}
          env:
            {{- range $name, $from := .Values.secrets }}
            - name: {{ quote $name }}
              valueFrom: { secretKeyRef: {{ toJson $from }} }
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - { name: {{ quote $name }}, value: {{ toJson $value }} }
            {{- end }}
          {{- end }}
          ports:
            {{- range .Values.listeners }}
            - { name: {{ quote .name }}, containerPort: {{ int .port }} }
            {{- end }}
            {{- range $name, $port := include "tidegate.internalPorts" . | fromYaml }}
            - { name: {{ $name }}, containerPort: {{ int $port }} }
            {{- end }}
            - { name: monitoring, containerPort: 9902 }
          startupProbe:
            httpGet: { path: /healthz, port: monitoring }
            periodSeconds: 1
            failureThreshold: 120
          # Both are patient: a node under overload is shedding, and to take it out would only move its load to the others.
          readinessProbe:
            httpGet: { path: /readyz, port: monitoring }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          livenessProbe:
            httpGet: { path: /healthz, port: monitoring }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole folders, since Kubernetes never updates a file that is mounted by itself.
          volumeMounts:
            - { name: settings, mountPath: /etc/tidegate, readOnly: true }
            - { name: data, mountPath: /var/lib/tidegate }
            {{- range $i, $name := .Values.secretFiles }}
            - { name: secret-{{ $i }}, mountPath: /etc/tidegate-secrets/{{ $name }}, readOnly: true }
            {{- end }}
      volumes:
        - name: settings
          configMap: { name: {{ include "tidegate.name" . }} }
        - name: data
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim: { claimName: {{ include "tidegate.name" . }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- range $i, $name := .Values.secretFiles }}
        - name: secret-{{ $i }}
          secret: { secretName: {{ quote $name }} }
        {{- end }}
