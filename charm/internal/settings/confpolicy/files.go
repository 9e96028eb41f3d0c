package confpolicy

import (
	"path"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// checkFiles refuses each key that names a file, or needs one, that Slurm could not use.
func (c Controller) checkFiles(globals slurmconf.Params) (problems keyrules.Problems) {
	logsJobs := path.Base(globals.Get("JobCompType")) == "filetxt"
	for _, param := range globals {
		needed := sitefiles.NeededFile(param)
		isLog := param.Is("SlurmctldLogFile", "SlurmSchedLogFile") || param.Is("JobCompLoc") && logsJobs
		switch {
		case needed != "" && !c.hasFile(needed):
			problems.Add(param.Errorf("needs %s; supply it in site-files", needed))
		case sitefiles.IsScript(param):
			problems.Add(c.checkScript(param))
		case isLog && !c.SlurmCanWrite(param.Value):
			problems.Add(param.Errorf("names a file that the user slurm cannot write; choose one in %s", paths.LogDir))
		}
	}
	return problems
}

func (c Controller) checkScript(param slurmconf.Param) error {
	if name := c.Site.Script(param); name != "" {
		if err := sitefiles.CheckInterpreter(c.Machine, c.Site[name]); err != nil {
			return param.Errorf("names %s, which %v", name, err)
		}
		return nil
	}
	removed := c.Former.Script(param) != ""
	// Slurm resolves a bare name only for the scripts that it sends to the nodes.
	found := path.IsAbs(param.Value) || param.Is(sitefiles.SentScripts...) && c.hasFile(param.Value)
	if removed || !found {
		return param.Errorf("names %s, which is not in site-files", scalar.Quote(param.Value))
	}
	return nil
}

// hasFile reports whether a file will lie beside slurm.conf. The site may have put it there by other means than site-files.
func (c Controller) hasFile(name string) bool {
	if c.Site[name] != "" {
		return true
	}
	return c.Former[name] == "" && sitefiles.CheckName(name) == nil && c.Exists(paths.ConfDir+"/"+name)
}
