package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	tokenValues = "admin: { token: '${ADMIN_TOKEN}' }\nsecrets: { ADMIN_TOKEN: { name: tidegate, key: token } }"
	redisValues = "redis: { url: 'redis://redis.test:6379', password: '${REDIS_PASSWORD}' }\nsecrets: { REDIS_PASSWORD: { name: redis, key: password } }"
	natsValues  = "nats: { url: 'nats://edge:${NATS_PASSWORD}@nats.test:4222' }\nsecrets: { NATS_PASSWORD: { name: nats, key: password } }"
	acmeValues  = "listeners: [{ name: https, port: 8443, servicePort: 443, tls: { acme: { domains: [api.example.com] } } }]"
)

// documentedValues returns the example in the manual.
func documentedValues(t *testing.T) string {
	return string(regexp.MustCompile("(?s)```yml\n(replicaCount.*?)```").FindSubmatch(read(t, "../docs/deploying.md"))[1])
}

func TestTheChartRendersSettingsThatFitItsPods(t *testing.T) {
	for name, c := range map[string]struct {
		values []string
		// more is the manifests besides the usual three.
		more string
	}{
		"the defaults":         {nil, "Service/edge-tidegate"},
		"the manual's example": {[]string{documentedValues(t)}, "Service/edge-tidegate"},
		"a fleet run from the console": {[]string{
			tokenValues, redisValues, natsValues, withConfig("source: nats\n"),
			"{ replicaCount: 3, admin: { expose: true, hosts: [console.example.com] }, podMonitor: { enabled: true }, drain: { delaySeconds: 0, deadlineSeconds: 600 } }",
		}, "PodMonitor/edge-tidegate Service/edge-tidegate Service/edge-tidegate-internal"},
		"one pod that keeps its data": {[]string{acmeValues, "persistence: { enabled: true }"}, "PersistentVolumeClaim/edge-tidegate Service/edge-tidegate"},
		"only a rate limit service": {[]string{
			"listeners: []\nfiles: { rules.yaml: " + strconv.Quote(string(read(t, "envoy/mesh-limits.yaml"))) + " }",
			withConfig("rls: { listen: ':8081', rules: [rules.yaml] }\nlimits: { plan: { key: consumer, rate: 600/m } }\n"),
		}, "Service/edge-tidegate-internal"},
		"words that Helm reads as booleans": {[]string{"env: { HOST: app.test }", withConfig(`# Mine.
---
access_log: off
protect: off
upstreams: { app: { endpoints: ["${HOST}:80"] } }  # not ${UNSET}
routes:
  all: { match: { prefix: / }, upstream: app, fallback: [{ on: [shed], reply: { body: "$${LITERAL} {{ braces }}" } }] }
`)}, "Service/edge-tidegate"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tool(t, "helm", append([]string{"lint", "--strict", chart}, valuesFlags(t, c.values)...)...)
			must(t, err)
			all := render(t, c.values...)
			want := strings.Fields("ConfigMap/edge-tidegate Deployment/edge-tidegate PodDisruptionBudget/edge-tidegate " + c.more)
			if got := slices.Sorted(maps.Keys(all)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("it rendered %v", got)
			}
			expectValid(t, mount(t, t.TempDir(), all), environment(all.pod(t))...)
			expectPodFitsSettings(t, all)
			expectPodsSelected(t, all)
		})
	}
}

// environment gives each variable from a Secret the tests' token.
func environment(p pod) (env []string) {
	for _, variable := range p.Spec.Containers[0].Env {
		if variable.ValueFrom.SecretKeyRef.Key != "" {
			variable.Value = harness.AdminToken
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// mount lays out or updates a ConfigMap as the kubelet does, by swapping one link, and returns the settings file. Each
// mounted Secret has a certificate. The pairs are replaced in the files.
func mount(t *testing.T, dir string, all manifests, pairs ...string) string {
	for _, m := range all.pod(t).Spec.Containers[0].VolumeMounts {
		if strings.HasPrefix(m.MountPath, "/etc/tidegate-secrets/") {
			certificate := harness.NewCA(t).Issue("api.example.com")
			pairs = append(pairs, m.MountPath+"/tls.crt", certificate.CertFile, m.MountPath+"/tls.key", certificate.KeyFile)
		}
	}
	version := t.TempDir()
	for name, content := range all.files(t) {
		save(t, filepath.Join(version, name), strings.NewReplacer(pairs...).Replace(content))
		if err := os.Symlink("..data/"+name, filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(version, filepath.Join(dir, "..next")))
	must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	return filepath.Join(dir, "tidegate.yaml")
}

func expectPodFitsSettings(t *testing.T, all manifests) {
	var settings struct {
		Admin  struct{ Listen, Monitoring string }
		Drain  struct{ Delay, Deadline string }
		Listen []struct{ Address string }
		RLS    struct{ Listen string }
	}
	must(t, yaml.Unmarshal([]byte(all.files(t)["tidegate.yaml"]), &settings))
	spec := all.pod(t).Spec
	container, addresses := spec.Containers[0], map[string]string{}
	open := []string{settings.Admin.Listen, settings.Admin.Monitoring, settings.RLS.Listen}
	for _, listener := range settings.Listen {
		open = append(open, listener.Address)
	}
	open = slices.DeleteFunc(open, func(address string) bool { return address == "" || strings.HasPrefix(address, "127.") })
	for _, port := range container.Ports {
		addresses[port.Name] = ":" + strconv.Itoa(port.ContainerPort)
	}
	if !slices.Equal(slices.Sorted(maps.Values(addresses)), slices.Sorted(slices.Values(open))) {
		t.Errorf("the pod declares %v, and the node opens %v to the cluster", addresses, open)
	}
	for _, p := range []probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		if addresses[p.HTTPGet.Port] != settings.Admin.Monitoring {
			t.Errorf("a probe goes to %v", p)
		}
	}
	drain, err := time.ParseDuration(settings.Drain.Delay + settings.Drain.Deadline)
	if err != nil || spec.TerminationGracePeriodSeconds != int(drain.Seconds())+10 {
		t.Errorf("the grace period is %d s for a drain of %v", spec.TerminationGracePeriodSeconds, settings.Drain)
	}
	for _, m := range container.VolumeMounts {
		if m.SubPath != "" {
			t.Errorf("%s would never be updated", m.MountPath)
		}
	}
}

func expectPodsSelected(t *testing.T, all manifests) {
	p := all.pod(t)
	labels, _ := json.Marshal(p.Metadata.Labels)
	for name, text := range all {
		var manifest struct {
			Spec struct {
				Selector json.RawMessage
				Ports    []struct{ TargetPort string }
			}
		}
		must(t, json.Unmarshal(text, &manifest))
		if selector := string(manifest.Spec.Selector); selector != "" && !strings.Contains(selector, string(labels)) {
			t.Errorf("%s selects %s, and the pods have %s", name, selector, labels)
		}
		for _, port := range manifest.Spec.Ports {
			private := slices.Contains([]string{"admin", "monitoring", "grpc-rls"}, port.TargetPort)
			if private != strings.HasSuffix(name, "-internal") || !strings.Contains(all.template(t), `"name":"`+port.TargetPort+`"`) {
				t.Errorf("%s leads to the port %s", name, port.TargetPort)
			}
		}
	}
}

func TestTheChartRefusesValuesThatWouldGoWrong(t *testing.T) {
	const two = "replicaCount: 2"
	for want, values := range map[string][]string{
		"above 1 needs redis.url":     {two, natsValues, tokenValues},
		"above 1 needs nats.url":      {two, redisValues, tokenValues},
		"above 1 needs admin.token":   {two, redisValues, natsValues},
		"persistence is for one pod":  {two, redisValues, natsValues, tokenValues, "persistence: { enabled: true }"},
		"admin.expose needs":          {"admin: { expose: true }"},
		"`source: nats` needs":        {withConfig("source: nats\n" + oneRoute)},
		"tls.acme needs":              {acmeValues, natsValues},
		"add REDIS_URL to `secrets`":  {"redis: { url: '${REDIS_URL}' }"},
		"is in both":                  {tokenValues, "env: { ADMIN_TOKEN: x }"},
		"use the value `listeners`":   {withConfig("listen: :80\n" + oneRoute)},
		"config is not YAML":          {withConfig("routes: [")},
		"at the start of a line":      {withConfig(`{"routes": {}}`)},
		"config needs `rls.listen":    {withConfig("rls: {}")},
		"nothing would be served":     {"listeners: []"},
		"the port 9902 is taken":      {"listeners: [{ name: http, port: 9902, servicePort: 80 }]"},
		"the servicePort 80 is taken": {"listeners: [{ name: a, port: 8080, servicePort: 80 }, { name: b, port: 8081, servicePort: 80 }]"},
		// Helm's versions word the schema's refusals differently, so these are patterns of the value's name.
		"admin.token":      {"admin: { token: literal }"},
		"redis.password":   {"redis: { url: 'redis://redis.test', password: literal }"},
		"nats.url":         {"nats: { url: 'nats://user:literal@nats.test' }"},
		"listeners.0.port": {"listeners: [{ name: http, port: 80, servicePort: 80 }]"},
		"replicas":         {"replicas: 2"},
	} {
		if _, err := tryRender(t, values...); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%q gave %v, and not %q", values, err, want)
		}
	}
}

// A node's refusal of an edit is the truth about what needs a restart, and the chart must replace pods for exactly those.
func TestAnUpgradeEitherReloadsOrReplacesThePods(t *testing.T) {
	const base = tokenValues + "\npersistence: { enabled: true }"
	dir, data, monitoring := t.TempDir(), t.TempDir(), harness.ReserveAddress(t)
	install := func(all manifests) string {
		return mount(t, dir, all, ":8080", "127.0.0.1:0", "127.0.0.1:9901", "127.0.0.1:0", ":9902", monitoring, "/var/lib/tidegate", data)
	}
	first := render(t, base, withConfig(oneRoute))
	node := harness.NewNode(harness.StartFile(t, install(first), environment(first.pod(t))...))
	container := first.pod(t).Spec.Containers[0]
	for _, p := range []probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		if got := (harness.Link{Address: monitoring}).Client(t).Get(p.HTTPGet.Path); got.Status != http.StatusOK {
			t.Errorf("the probe %s got %d", p.HTTPGet.Path, got.Status)
		}
	}

	restarting := map[string]string{
		"listen":           "listeners: [{ name: http, port: 8088, servicePort: 80 }]",
		"admin.listen":     "admin: { expose: true }",
		"redis":            "redis: { url: 'redis://127.0.0.1:1' }",
		"nats":             "nats: { url: 'nats://127.0.0.1:1' }",
		"connections":      withConfig(oneRoute + "connections: { max: 500 }"),
		"source":           withConfig(oneRoute + "source: nats"),
		"fleet":            withConfig(oneRoute + "fleet: other"),
		"rls.listen":       withConfig(oneRoute + "rls: { listen: ':8081' }\nlimits: { a: { key: ip, rate: 1/s } }"),
		"tracing.endpoint": withConfig(oneRoute + "tracing: { endpoint: 'http://127.0.0.1:1' }"),
	}
	// The chart has no value for the two that are added here.
	known := append(slices.Collect(maps.Keys(restarting)), "data_dir", "admin.monitoring")
	listed := regexp.MustCompile(`"([a-z_.]+)": +.*running\.`).FindAllSubmatch(read(t, "../internal/config/document.go"), -1)
	if len(listed) != len(known) {
		t.Errorf("%d settings need a restart, and the chart is tested with %v", len(listed), known)
	}
	for key, values := range restarting {
		next := render(t, base, withConfig(oneRoute), values)
		install(next)
		harness.Eventually(t, "a change to "+key+" is refused", func() bool { return strings.Contains(node.Status().Config.Error, "changing "+key+" needs a restart") })
		if next.template(t) == first.template(t) {
			t.Errorf("a change to %s would never be applied", key)
		}
	}

	for i, values := range []string{"", "admin: { hosts: [console.example.com] }", "files: { more.yaml: text }"} {
		body := fmt.Sprint("edit ", i)
		next := render(t, base, values, withConfig(strings.Replace(oneRoute, "ok", body, 1)+"trusted_proxies: [127.0.0.1]\ntracing: { sample: 5% }"))
		install(next)
		harness.Eventually(t, "the edit serves", func() bool { return node.Get("/").Body == body })
		if next.template(t) != first.template(t) {
			t.Errorf("an edit with %q would replace the pods", values)
		}
	}
}
