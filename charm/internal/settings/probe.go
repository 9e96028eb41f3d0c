package settings

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// ScratchDir holds files that Slurm is asked to judge. It does not outlive a reboot.
const ScratchDir = "/run/muster"

// ErrUnchecked means that the installed Slurm could not be asked, so the text is neither good nor bad.
var ErrUnchecked = errors.New("cannot ask the installed Slurm")

// Complaint is Slurm's own reason for refusing a file.
type Complaint string //nolint:errname // It is a quotation first.

// Error quotes the complaint.
func (c Complaint) Error() string { return "Slurm says: " + string(c) }

// CheckFile has the installed Slurm parse a whole slurm.conf, without contacting any daemon. It
// returns nil, a [Complaint] or [ErrUnchecked].
func (r Reader) CheckFile(ctx context.Context, content string) error {
	path, err := r.scratchFile(content)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnchecked, err)
	}
	defer func() { _ = r.Host.FS.Remove(path) }()
	out, err := r.Host.Runner.Run(ctx, host.Command{
		Name: "scontrol", Args: []string{"show", "hostnames", "x"},
		Env: []string{"SLURM_CONF=" + path}, Timeout: time.Minute,
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnchecked, err)
	}
	if out.ExitCode == 0 {
		return nil
	}
	if complaint := FindComplaint(strings.ReplaceAll(string(out.Stderr), path, "slurm.conf")); complaint != "" {
		return complaint
	}
	return fmt.Errorf("%w: %w", ErrUnchecked, &host.ExitError{Name: "scontrol", Output: out})
}

// CheckRecord is like [Reader.CheckFile] for one line of slurm.conf.
func (r Reader) CheckRecord(ctx context.Context, line string) error {
	// The default AuthType and CredType need the MUNGE plugins, which a site's own build may lack.
	return r.CheckFile(ctx, "ClusterName=probe\nSlurmctldHost=localhost\nAuthType=auth/slurm\nCredType=cred/slurm\n"+line+"\n")
}

// ListClusters asks the slurmdbd that a slurm.conf names for some fields of its clusters. slurmdbd asks
// its database, so this fails while either is down.
func (r Reader) ListClusters(ctx context.Context, slurmConf, fields string) ([]string, error) {
	path, err := r.scratchFile(slurmConf)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Host.FS.Remove(path) }()
	out, err := r.Host.Run(ctx, host.Command{
		Name: "sacctmgr", Args: []string{"--noheader", "--parsable2", "list", "cluster", "format=" + fields},
		Env: []string{"SLURM_CONF=" + path}, Timeout: 10 * time.Second,
	})
	return strings.Fields(string(out)), err
}

func (r Reader) scratchFile(content string) (string, error) {
	if err := r.Host.FS.MkdirAll(ScratchDir, 0o755); err != nil {
		return "", err
	}
	file, err := afero.TempFile(r.Host.FS, ScratchDir, "probe-*.conf")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Close())
}

// FindComplaint picks, from what a Slurm program printed as it failed, the line that gives the cause.
func FindComplaint(log string) Complaint {
	var cause string
	for line := range strings.Lines(log) {
		if _, text, found := strings.Cut(line, "fatal: "); found {
			// These only say that the error before them was fatal.
			if cause == "" || !containsAny(text, "Unable to process configuration", "Could not open/read/parse", "read_slurm_conf reading", "failed to initialize") {
				cause = text
			}
			break
		}
		_, text, found := strings.Cut(line, "error: ")
		if found && (cause == "" || !containsAny(text, "Parse error in file", "Plugin init() callback failed", " context for ")) {
			cause = text
		}
	}
	const most = 200
	if cause = strings.Join(strings.Fields(cause), " "); len(cause) > most {
		cause = cause[:most] + "..."
	}
	return Complaint(strings.ToValidUTF8(cause, ""))
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// checkKeys refuses the first key that neither we nor the installed Slurm know.
func (r Reader) checkKeys(ctx context.Context, kind slurmconf.Kind, params slurmconf.Params) error {
	for _, param := range params {
		if _, known := canonical(kind, param.Key); known {
			continue
		}
		known, err := r.slurmKnows(ctx, kind, param)
		if err != nil {
			return fmt.Errorf("%w: %w", param.Errorf("is not a key that the charm knows"), err)
		}
		if !known {
			return unknownKey(kind, param)
		}
	}
	return nil
}

func (r Reader) slurmKnows(ctx context.Context, kind slurmconf.Kind, param slurmconf.Param) (bool, error) {
	record := slurmconf.Params{param}
	switch kind {
	case slurmconf.Global:
	case slurmconf.Node:
		record = slurmconf.Params{{Key: "NodeName", Value: "probe"}, param}
	case slurmconf.Partition:
		record = slurmconf.Params{{Key: "PartitionName", Value: "probe"}, param}
	case slurmconf.Cgroup:
		return r.programNames(param.Key, "/usr/lib/*/slurm-wlm/libslurmfull.so", "/usr/lib/*/slurm/libslurmfull.so"), nil
	case slurmconf.Slurmdbd:
		return r.programNames(param.Key, "/usr/sbin/slurmdbd"), nil
	case slurmconf.Gres:
		return false, nil
	}
	line, err := record.Line()
	if err != nil {
		return false, err
	}
	var complaint Complaint
	if err := r.CheckRecord(ctx, line); !errors.As(err, &complaint) {
		return err == nil, err
	}
	// A complaint about the value is reported when the whole candidate is checked.
	return !containsAny(string(complaint), "unrecognized key", "Parse error in file"), nil
}

// programNames reports whether the program that parses a file holds a key as a string. No Slurm
// command checks these files offline; the daemon has the last word when it loads them.
func (r Reader) programNames(key string, patterns ...string) bool {
	if elsewhere(key) != "" || key == strings.ToLower(key) {
		return false
	}
	for _, pattern := range patterns {
		paths, _ := afero.Glob(r.Host.FS, pattern)
		for _, path := range paths {
			if program, err := r.Host.ReadFile(path); err == nil && bytes.Contains(program, []byte("\x00"+key+"\x00")) {
				return true
			}
		}
	}
	return false
}

func unknownKey(kind slurmconf.Kind, param slurmconf.Param) error {
	if successor, found := obsolete[strings.ToLower(param.Key)]; found {
		return param.Errorf("is obsolete; %s", cmp.Or(successor, "remove it"))
	}
	if place := elsewhere(param.Key); place != "" {
		return param.Errorf("does not belong here; set it in %s", place)
	}
	if nearest := kind.Nearest(param.Key); nearest != "" {
		return param.Errorf("is not a known key; did you mean %s?", nearest)
	}
	return param.Errorf("is not a known key")
}

// elsewhere names the option that takes a key.
func elsewhere(key string) string {
	for _, place := range []struct {
		kind   slurmconf.Kind
		option string
	}{
		{slurmconf.Global, "slurm-conf-parameters"},
		{slurmconf.Partition, "partition-config"},
		{slurmconf.Node, "node-config"},
		{slurmconf.Cgroup, "cgroup-parameters"},
		{slurmconf.Slurmdbd, "slurmdbd-conf-parameters"},
	} {
		if _, known := place.kind.Canonical(key); known {
			return place.option
		}
	}
	return ""
}
