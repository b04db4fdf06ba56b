package deploy

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const chart = "../../deploy/helm/tidegate"

// manifests is what the chart rendered, by kind and name, as in "Service/edge-tidegate".
type manifests map[string]json.RawMessage

// valuesFlags gives each text as a values file, of which later ones win.
func valuesFlags(t *testing.T, values []string) (flags []string) {
	for _, text := range values {
		flags = append(flags, "-f", save(t, filepath.Join(t.TempDir(), "values.yaml"), text))
	}
	return flags
}

func tryRender(t *testing.T, values ...string) (manifests, error) {
	t.Helper()
	out, err := tool(t, "helm", append([]string{"template", "edge", chart}, valuesFlags(t, values)...)...)
	if err != nil {
		return nil, err
	}
	all := manifests{}
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		text, err := yaml.YAMLToJSONStrict([]byte(document))
		must(t, err)
		var head struct {
			Kind     string
			Metadata struct{ Name string }
		}
		must(t, json.Unmarshal(text, &head))
		all[head.Kind+"/"+head.Metadata.Name] = text
	}
	return all, nil
}

func render(t *testing.T, values ...string) manifests {
	t.Helper()
	all, err := tryRender(t, values...)
	must(t, err)
	return all
}

// withConfig returns the values that give a settings file, as --set-file does.
func withConfig(settings string) string {
	text, _ := json.Marshal(map[string]string{"config": settings})
	return string(text)
}

func (m manifests) files(t *testing.T) map[string]string {
	var configMap struct{ Data map[string]string }
	must(t, json.Unmarshal(m["ConfigMap/edge-tidegate"], &configMap))
	return configMap.Data
}

// template is the text whose change makes Kubernetes replace the pods.
func (m manifests) template(t *testing.T) string {
	var deployment struct {
		Spec struct{ Template json.RawMessage }
	}
	must(t, json.Unmarshal(m["Deployment/edge-tidegate"], &deployment))
	return string(deployment.Spec.Template)
}

type probe struct {
	HTTPGet struct{ Path, Port string }
}

type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		TerminationGracePeriodSeconds int
		Containers                    []struct {
			Env []struct {
				Name, Value string
				ValueFrom   struct{ SecretKeyRef struct{ Name, Key string } }
			}
			Ports []struct {
				Name          string
				ContainerPort int
			}
			VolumeMounts                                []struct{ MountPath, SubPath string }
			StartupProbe, ReadinessProbe, LivenessProbe probe
		}
	}
}

func (m manifests) pod(t *testing.T) (p pod) {
	must(t, json.Unmarshal([]byte(m.template(t)), &p))
	return p
}
