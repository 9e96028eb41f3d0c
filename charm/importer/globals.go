package importer

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	shellquote "github.com/kballard/go-shellquote"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func (s *site) takeRecord(record slurmconf.Params) {
	switch first := record[0]; {
	case first.Is("NodeName"):
		s.takeNodes(record)
	case first.Is("PartitionName"):
		s.takePartition(record)
	case first.Is("NodeSet"):
		s.sets = append(s.sets, record)
	case first.Is("FrontendName", "DownNodes"):
		s.keep(slurmconf.Global, record[:1])
	default:
		for _, param := range record {
			s.takeGlobal(param)
		}
	}
}

func (s *site) takeGlobal(param slurmconf.Param) {
	param.Key, _ = slurmconf.Global.Canonical(param.Key)
	taken := s.takeAsOption(param)
	if taken {
		return
	}
	if successor := keyrules.Successors[strings.ToLower(param.Value)]; successor != "" {
		s.changed(param, "is now %s, since Slurm no longer has %s", successor, param.Value)
		param.Value = successor
	}
	isLog := param.Is("SlurmctldLogFile", "SlurmdLogFile", "SlurmSchedLogFile") || param.Is("JobCompLoc") && strings.Contains(param.Value, "/") && !strings.Contains(param.Value, "://")
	if isLog && path.Dir(param.Value) != paths.LogDir {
		param.Value = paths.LogDir + "/" + path.Base(param.Value)
		s.changed(param, "is now %s, where the daemon can write", param.Value)
	}
	switch reason := s.whyNotYet(param); {
	case param.Is("AccountingStorageType", "AccountingStorageHost", "AccountingStoragePort") && s.hasAccounting:
		s.changed(param, "now comes from the application slurmdbd")
	case param.Is(tresKey) && strings.EqualFold(param.Value, "gres/gpu") && !s.hasAccounting:
		s.leaveOut(param.Errorf("is set by the charm once there are GPUs and accounting"))
	case reason != "":
		s.leaveOut(param.Errorf("%s", reason))
	case password.MatchString(param.Key):
		s.leaveOut(param.Errorf("is a password, and every user can read slurm.conf"))
	case param.Is("PlugStackConfig"):
		s.takeFile("plugstack.conf", param.Value, param)
	case sitefiles.IsScript(param):
		s.takeScript(param)
	case sitefiles.NeededFile(param) != "":
		s.takePlugins(param)
	default:
		s.globals = append(s.globals, s.keep(slurmconf.Global, slurmconf.Params{param})...)
	}
}

// takePlugins takes a key together with the file that one of its plugins needs. Without the file, it drops that plugin.
func (s *site) takePlugins(param slurmconf.Param) {
	file := sitefiles.NeededFile(param)
	found := s.takeFile(file, file, param)
	if found {
		s.globals = append(s.globals, s.keep(slurmconf.Global, slurmconf.Params{param})...)
		return
	}
	others := slices.DeleteFunc(strings.Split(param.Value, ","), func(plugin string) bool {
		return sitefiles.NeededFile(slurmconf.Param{Key: param.Key, Value: plugin}) != ""
	})
	param.Value = strings.Join(others, ",")
	if param.Value != "" {
		s.changed(param, "is now %s", param.Value)
		s.globals = append(s.globals, param)
	}
}

// namesTRES reports whether a key weighs a resource which only accounting knows.
func namesTRES(param slurmconf.Param) bool {
	return param.Is("PriorityWeightTRES", "TRESBillingWeights") && regexp.MustCompile(`(?i)(gres|license|bb|ic)/`).MatchString(param.Value)
}

// takeAsOption sets the option that stands for a key, and reports whether there is one.
func (s *site) takeAsOption(param slurmconf.Param) bool {
	switch seconds, err := strconv.Atoi(param.Value); {
	case param.Is("ClusterName"):
		name, err := scalar.ClusterName(regexp.MustCompile(`[^\w-]`).ReplaceAllString(param.Value, "-"))
		if err != nil {
			s.leaveOut(param.Errorf("cannot be used: %v", err))
			break
		}
		s.controller["cluster-name"] = name
		if name != strings.ToLower(param.Value) {
			s.changed(param, "is now %s, since a name has only letters, digits, - and _", name)
		}
	case param.Is("HealthCheckInterval") && err == nil:
		s.controller["health-check-interval"] = seconds
	case param.Is("HealthCheckProgram"):
		s.compute["health-check-command"] = shellquote.Join(param.Value)
		s.changed(param, "is now health-check-command; no node starts until the program is installed there, and it fails a node by its exit code")
	default:
		return false
	}
	return true
}

// takeScript moves a script into site-files. It leaves out a script that it cannot find, since a missing prolog drains every node.
func (s *site) takeScript(param slurmconf.Param) {
	text, err := s.find(param.Value, s.readPublic)
	text = sitefiles.PlainText(text)
	if err == nil && !strings.HasPrefix(text, "#!") {
		err = errors.New("is no script; install it on the machines, and then set the key")
	}
	name := path.Base(param.Value)
	for s.files[name] != "" && s.files[name] != text {
		name = strings.ToLower(param.Key) + "-" + name
	}
	err = cmp.Or(err, sitefiles.CheckName(name))
	if err != nil {
		s.leaveOut(param.Errorf("%s %v", param.Value, err))
		return
	}
	s.files[name] = text
	param.Value = name
	s.globals = append(s.globals, param)
}
