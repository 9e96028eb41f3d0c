// Package monitoring holds the alerts and the dashboards. Their files work unchanged in any Prometheus and Grafana.
// `make dashboards` generates the dashboards.
package monitoring

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"strings"

	"github.com/ulikunitz/xz"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/interfaces/cosagent"
)

//go:embed alerts.yaml dashboards/*.json
var files embed.FS

// Source is the application that the metrics come from.
type Source struct{ Model, ModelUUID, Application string }

// Offer returns the databag for cos-agent. address is the exporter's host:port, or "" if it does not run.
func Offer(source Source, address string) (cosagent.Unit, error) {
	config := cosagent.Config{ScrapeJobs: []cosagent.ScrapeJob{}, LogSlots: []string{}}
	if address != "" {
		config.ScrapeJobs = []cosagent.ScrapeJob{{
			Name:    source.Application + "_0_default",
			Path:    "/metrics",
			Statics: []cosagent.Targets{{Targets: []string{address}}},
		}}
	}
	var rulesErr, dashboardsErr error
	config.AlertRules, rulesErr = rules(source)
	config.Dashboards, dashboardsErr = dashboards()
	return cosagent.Unit{Config: config}, errors.Join(rulesErr, dashboardsErr)
}

// rules returns the alerts, each limited to the source's own series.
func rules(source Source) (rules cosagent.Rules, err error) {
	text, err := files.ReadFile("alerts.yaml")
	if err != nil {
		return rules, err
	}
	if err := yaml.Unmarshal(text, &rules); err != nil {
		return rules, err
	}
	topology := map[string]string{"juju_model": source.Model, "juju_model_uuid": source.ModelUUID, "juju_application": source.Application}
	matchers := fmt.Sprintf("juju_model=%q,juju_model_uuid=%q,juju_application=%q", source.Model, source.ModelUUID, source.Application)
	selector := regexp.MustCompile(`\bmuster_\w+\{?`)
	for g, group := range rules.Groups {
		rules.Groups[g].Name = strings.Join([]string{source.Model, source.ModelUUID, source.Application, group.Name}, "_")
		for i, alert := range group.Rules {
			maps.Copy(alert.Labels, topology)
			group.Rules[i].Expression = selector.ReplaceAllStringFunc(alert.Expression, func(name string) string {
				if strings.HasSuffix(name, "{") {
					return name + matchers + ","
				}
				return name + "{" + matchers + "}"
			})
		}
	}
	return rules, nil
}

// dashboards returns each dashboard compressed with xz, as cos-agent expects.
func dashboards() (packed [][]byte, err error) {
	names, _ := fs.Glob(files, "dashboards/*.json")
	for _, name := range names {
		var out bytes.Buffer
		text, _ := files.ReadFile(name)
		// The default dictionary would take 8 MiB in each pass.
		writer, err := xz.WriterConfig{DictCap: 64 << 10}.NewWriter(&out)
		if err != nil {
			return nil, err
		}
		if _, err := writer.Write(text); err != nil {
			return nil, err
		}
		if err := writer.Close(); err != nil {
			return nil, err
		}
		packed = append(packed, out.Bytes())
	}
	return packed, nil
}
