// Package confpolicy says what an operator may put in slurm.conf, cgroup.conf and slurmdbd.conf, and refuses
// whatever would break one of the charms' promises. Its errors name the option, the line and the key.
package confpolicy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const slurmConfOption = "slurm-conf-parameters"

// SlurmConf is the content of the slurm-conf-parameters option.
type SlurmConf struct {
	Globals slurmconf.Params `json:"globals,omitempty"`
	// Partitions holds the site partitions, as typed.
	Partitions []membership.PartitionSpec `json:"partitions,omitempty"`
}

// Machine answers questions about the controller's machine and its Slurm.
type Machine interface {
	keyrules.Slurm
	sitefiles.Machine
	// Refusal returns Slurm's reason for refusing these lines of slurm.conf. It returns nil if Slurm accepts
	// them, and also if Slurm cannot be asked.
	Refusal(lines string) error
	// PluginDir returns the folder of Slurm's plugins, or "" if none is found.
	PluginDir() string
	// SlurmCanWrite reports whether the user slurm may write or create a file.
	SlurmCanWrite(file string) bool
}

// Controller is what slurm-conf-parameters is judged against.
type Controller struct {
	Machine
	// Site holds the files that the option may name, and Former those that they replace.
	Site, Former sitefiles.Files
	// Own is what the charm sets in slurm.conf. An operator may repeat it.
	Own slurmconf.Params
}

// slurmsDefaults are values that the charm relies on without writing them.
var slurmsDefaults = slurmconf.Params{{Key: "SlurmdPort", Value: "6818"}, {Key: "SlurmdUser", Value: "root"}, {Key: "AccountingStoragePort", Value: "6819"}}

// ReadSlurmConf reads the slurm-conf-parameters option, with the site files that it includes. It reports every problem at once.
func ReadSlurmConf(controller Controller, text string) (SlurmConf, error) {
	records, faults := keyrules.ScanWithin(text, controller.Site.Open)
	if len(slices.Concat(records...)) > keyrules.MaxKeys {
		return SlurmConf{}, fmt.Errorf("%s: %w", slurmConfOption, keyrules.ErrTooManyKeys)
	}
	c := confReader{Controller: controller, problems: faults, sets: map[string]nodeSet{}, partitionNames: map[string]bool{}}
	// A partition may name a NodeSet that is defined below it.
	for _, record := range records {
		if record[0].Is("NodeSet") {
			set, err := readNodeSet(record)
			c.sets[strings.ToLower(record[0].Value)] = set
			c.problems.Add(err)
		}
	}
	for _, record := range records {
		c.readRecord(record)
	}
	c.problems = slices.Concat(c.problems, c.checkPlugins(c.conf.Globals), c.checkFiles(c.conf.Globals))
	// Without problems so far, the caller has Slurm parse the whole file, which costs one run instead of many.
	if len(c.problems) > 0 {
		c.findRefused(nil, c.conf.Globals)
	}
	if err := c.problems.Of(slurmConfOption); err != nil {
		return SlurmConf{}, err
	}
	return c.conf, nil
}

// confReader is one reading of slurm-conf-parameters.
type confReader struct {
	Controller
	conf           SlurmConf
	problems       keyrules.Problems
	sets           map[string]nodeSet
	partitionNames map[string]bool
	// defaults is the sum of the PartitionName=DEFAULT lines so far.
	defaults slurmconf.Params
	// questions counts the times that Slurm has been asked, each of which runs a program.
	questions int
}

func (c *confReader) readRecord(record slurmconf.Params) {
	start := slices.IndexFunc(record, func(param slurmconf.Param) bool { return param.Is("PartitionName") })
	switch {
	case record[0].Is("NodeSet"):
	case record[0].Is("NodeName", "FrontendName", "DownNodes"):
		c.problems.Add(globalPolicy.Judge(record[0]))
	case start > 0:
		c.problems.Add(record[start].Errorf("must start its line"))
	case start == 0:
		c.readPartition(record)
	default:
		for _, param := range record {
			c.readGlobal(param)
		}
	}
}

func (c *confReader) readGlobal(typed slurmconf.Param) {
	if c.repeatsCharm(typed) {
		return
	}
	param, err := c.check(globalPolicy, typed)
	switch {
	case err != nil:
		c.problems.Add(err)
	case param.Is(globalPolicy.Repeatable...):
		c.conf.Globals = append(c.conf.Globals, param)
	default:
		c.conf.Globals = c.conf.Globals.Merge(slurmconf.Params{param})
	}
}

// repeatsCharm reports whether a key that only the charm may set has the very value that the charm gives it.
func (c *confReader) repeatsCharm(param slurmconf.Param) bool {
	key, _ := globalPolicy.Canonical(param.Key)
	own := slurmsDefaults.Merge(c.Own).Get(key)
	return globalPolicy.Refused[key] != "" && own != "" && strings.EqualFold(own, param.Value)
}

// check judges a key and returns it in its canonical spelling. It asks Slurm about a key that the charm does not know.
func (c *confReader) check(policy keyrules.Policy, param slurmconf.Param) (slurmconf.Param, error) {
	key, known := policy.Canonical(param.Key)
	param.Key = key
	if err := policy.Judge(param); err != nil || known {
		return param, err
	}
	c.questions++
	if c.questions > keyrules.MaxUnknown {
		return param, policy.Unknown(param)
	}
	return param, policy.CheckKnown(c.Machine, slurmconf.Params{param})
}

func (c *confReader) readPartition(record slurmconf.Params) {
	name := record[0]
	var keys slurmconf.Params
	for _, param := range record[1:] {
		if !param.Is("Nodes") {
			if _, err := c.check(sitePolicy, param); err != nil {
				c.problems.Add(err)
				continue
			}
		}
		keys = append(keys, param)
	}
	switch {
	case strings.EqualFold(name.Value, "DEFAULT"):
		c.defaults = c.defaults.Merge(keys)
	case c.partitionNames[strings.ToLower(name.Value)]:
		c.problems.Add(name.Errorf("%s is defined twice", scalar.Quote(name.Value)))
	default:
		c.partitionNames[strings.ToLower(name.Value)] = true
		spec, err := sitePartition(name, c.defaults.Merge(keys), c.sets)
		c.conf.Partitions = append(c.conf.Partitions, spec)
		c.problems.Add(err)
	}
}

// FindRefused returns an error that names each key that the installed Slurm refuses beside the others, or nil.
func FindRefused(controller Controller, globals slurmconf.Params) error {
	c := confReader{Controller: controller}
	c.findRefused(nil, globals)
	return c.problems.Of(slurmConfOption)
}

// findRefused bisects keys to find each bad one, since Slurm reports only the first. It returns accepted and the good keys.
func (c *confReader) findRefused(accepted, keys slurmconf.Params) slurmconf.Params {
	const maxQuestions = 150
	all := slices.Concat(accepted, keys)
	c.questions++
	if len(keys) == 0 || c.questions > maxQuestions {
		return all
	}
	text, _ := c.Own.Without(minimalKeys...).Merge(all).Lines()
	refusal := c.Refusal(text)
	switch {
	case refusal == nil:
		return all
	case len(keys) == 1:
		c.problems.Add(keys[0].Errorf("is refused; %v", refusal))
		return accepted
	}
	half := len(keys) / 2
	accepted = c.findRefused(accepted, keys[:half])
	return c.findRefused(accepted, keys[half:])
}
