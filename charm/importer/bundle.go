package importer

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// lines writes each record on a line of its own.
func lines(records ...slurmconf.Params) string {
	var text strings.Builder
	for _, record := range records {
		line, _ := record.Line()
		text.WriteString(line + "\n")
	}
	return text.String()
}

func (s *site) bundle() (bundle.Bundle, error) {
	set := func(options bundle.Options, name, text string) {
		if text != "" {
			options[name] = text
		}
	}
	globals, err := s.globals.Lines()
	if err != nil {
		return bundle.Bundle{}, err
	}
	set(s.controller, "slurm-conf-parameters", globals+lines(s.renamed(slices.Concat(s.sets, s.partitions), "Nodes")...))
	set(s.compute, "node-config", lines(s.renamed(s.nodeLines, "NodeName")...))
	if len(s.files) > 0 {
		encoded, err := yaml.Marshal(s.files)
		if err != nil {
			return bundle.Bundle{}, err
		}
		if len(encoded) > sitefiles.MaxBytes {
			return bundle.Bundle{}, fmt.Errorf("cannot import: the site's files are over the limit of %d MiB", sitefiles.MaxBytes>>20)
		}
		s.controller["site-files"] = string(encoded)
	}
	built := bundle.Bundle{
		Applications: map[string]*bundle.Application{
			"slurmctld": {Charm: bundle.LocalCharm("slurmctld"), Units: 1, Options: s.controller},
			"compute":   {Charm: bundle.LocalCharm("slurmd"), Units: s.nodeCount, Options: s.compute},
		},
		Relations: [][2]string{{"compute:slurmctld", "slurmctld:slurmd"}},
	}
	if s.hasAccounting {
		// The site's own server is not named, since a newer slurmdbd would convert the tables under the site's.
		options := bundle.Options{"database": "local"}
		if len(s.accounts.Spellings) > 0 {
			options["slurmdbd-conf-parameters"] = preserveCase
		}
		built.Applications["slurmdbd"] = &bundle.Application{Charm: bundle.LocalCharm("slurmdbd"), Units: 1, Options: options}
		built.Relations = append(built.Relations, [2]string{"slurmctld:slurmdbd", "slurmdbd:slurmctld"})
	}
	return built, nil
}
