{{/* Refuses values that would install, and then be wrong. What one value may be is in values.schema.json. */}}
{{- define "tidegate.check" -}}
{{- $config := .Values.config | fromYaml -}}
{{- with $config.Error }}{{ fail (printf "config is not YAML: %s" .) }}{{ end -}}
{{- range $key, $instead := dict "listen" "listeners" "admin" "admin" "drain" "drain" "data_dir" "persistence" "redis" "redis" "nats" "nats" -}}
{{- if hasKey $config $key }}{{ fail (printf "config has `%s`, which the chart writes; take it out, and use the value `%s`" $key $instead) }}{{ end -}}
{{- end -}}
{{- $all := include "tidegate.settings" . | fromYaml -}}
{{- if or $all.Error (ne (toJson $config) (omit $all "listen" "admin" "drain" "data_dir" "redis" "nats" | toJson)) -}}
{{- fail "config must be one YAML document with each section at the start of a line, since the chart adds its own sections" -}}
{{- end -}}

{{- $token := or .Values.admin.token .Values.admin.tokens -}}
{{- $several := gt (int .Values.replicaCount) 1 -}}
{{- if $several -}}
{{- $missing := list -}}
{{- if not .Values.redis.url }}{{ $missing = append $missing "redis.url, or each pod would count global limits alone" }}{{ end -}}
{{- if not .Values.nats.url }}{{ $missing = append $missing "nats.url, or each pod would decide rollouts alone" }}{{ end -}}
{{- if not $token }}{{ $missing = append $missing "admin.token, or each pod would make up its own" }}{{ end -}}
{{- if $missing }}{{ fail (printf "a replicaCount above 1 needs %s" (join "; and " $missing)) }}{{ end -}}
{{- if .Values.persistence.enabled }}{{ fail "persistence is for one pod, which locks the volume; several keep their state in Redis and NATS" }}{{ end -}}
{{- end -}}
{{- if and .Values.admin.expose (not $token) }}{{ fail "admin.expose needs admin.token or admin.tokens, since no client could know a generated one" }}{{ end -}}
{{- if and (eq (toString $config.source) "nats") (not .Values.nats.url) (not .Values.persistence.enabled) -}}
{{- fail "`source: nats` needs nats.url or persistence, or the settings would be lost with the pod" -}}
{{- end -}}

{{- if hasKey $config "rls" -}}
{{- if not (regexMatch `^(0\.0\.0\.0|\[::\])?:\d+$` (toString ($config.rls).listen)) }}{{ fail "config needs `rls.listen: :8081` or another port on every interface, or no other pod could reach it" }}{{ end -}}
{{- else if not .Values.listeners -}}
{{- fail "listeners is empty, and config has no `rls`, so nothing would be served" -}}
{{- end -}}
{{- $taken := list "name admin" "name monitoring" "name grpc-rls" "port 9901" "port 9902" (printf "port %s" (regexFind `\d+$` (toString ($config.rls).listen))) -}}
{{- range .Values.listeners -}}
{{- range list (printf "name %s" .name) (printf "port %d" (int .port)) (printf "servicePort %d" (int .servicePort)) -}}
{{- if has . $taken }}{{ fail (printf "listeners: the %s is taken" .) }}{{ end -}}
{{- $taken = append $taken . -}}
{{- end -}}
{{- if and (hasKey (.tls | default dict) "acme") (not $.Values.persistence.enabled) (not (and $.Values.nats.url (.tls.acme).secret)) -}}
{{- fail "tls.acme needs its `secret` and nats.url, or persistence, or each new pod would order its own certificates" -}}
{{- end -}}
{{- end -}}

{{/* With a variable unset, `helm upgrade` would succeed, and every pod refuse the file. */}}
{{- range regexFindAll `\$\$?\{\w+\}` (toJson $all) -1 -}}
{{- $name := regexFind `\w+` . -}}
{{- if not (or (hasPrefix "$$" .) (hasKey $.Values.secrets $name) (hasKey $.Values.env $name)) -}}
{{- fail (printf "the settings use %s; add %s to `secrets` or `env`" . $name) -}}
{{- end -}}
{{- end -}}
{{- range $name, $_ := .Values.env -}}
{{- if hasKey $.Values.secrets $name }}{{ fail (printf "%s is in both `secrets` and `env`" $name) }}{{ end -}}
{{- end -}}
{{- end -}}
