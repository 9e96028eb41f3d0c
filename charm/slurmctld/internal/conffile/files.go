// Package conffile turns settings and a layout of nodes into the text of Slurm's files, and reads
// that text back. It does no I/O.
package conffile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Where the files lie.
const (
	Dir = paths.ConfDir
	// FallbackDir holds the last files that worked, until slurmctld has accepted the new ones in Dir.
	FallbackDir = Dir + "/muster-fallback"
)

// The indexes of [Files].
const (
	CgroupConf = iota
	GresConf
	SlurmConf
	siteFiles
)

// Files holds the text of each file that the charm renders, and last all the site's files as one JSON text. It is an
// array so that two values can be compared with ==. The zero value means that there are no files.
type Files [4]string

// Names gives the names of the files that the charm renders, in the order in which they are written. slurm.conf comes
// last, since the [IDs] in it cover the other files too.
var Names = []string{CgroupConf: "cgroup.conf", GresConf: "gres.conf", SlurmConf: "slurm.conf"}

// Digest identifies the files' content.
func (f Files) Digest() string {
	if f[siteFiles] == "" {
		return Digest(f[:siteFiles]...)
	}
	return Digest(f[:]...)
}

// Site returns the site's files.
func (f Files) Site() (files sitefiles.Files) {
	_ = json.Unmarshal([]byte(f[siteFiles]), &files)
	return files
}

// WithSite returns f with the site's files replaced.
func (f Files) WithSite(files sitefiles.Files) Files {
	f[siteFiles] = ""
	if len(files) > 0 {
		encoded, _ := json.Marshal(files)
		f[siteFiles] = string(encoded)
	}
	return f
}

// Line returns the value of a key that has a line of its own in slurm.conf, or "".
func (f Files) Line(key string) string {
	_, rest, _ := strings.Cut(f[SlurmConf], "\n"+key+"=")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// IDs identifies a layout, and the settings and keys that go with it. Both are written into
// SlurmctldParameters, which Slurm prints back, so they show which files it has loaded.
type IDs struct{ Layout, Settings string }

const (
	layoutTag   = "muster_layout="
	settingsTag = "muster_conf="
)

// LoadedIDs identifies the files that a slurmctld runs.
func LoadedIDs(config slurm.Config) IDs { return readIDs(config.Get("SlurmctldParameters")) }

// readIDs finds the [IDs] in the value of SlurmctldParameters.
func readIDs(parameters string) IDs {
	after := func(tag string) string {
		_, rest, _ := strings.Cut(parameters, tag)
		value, _, _ := strings.Cut(rest, ",")
		return value
	}
	return IDs{Layout: after(layoutTag), Settings: after(settingsTag)}
}

// Digest returns a short hash of some texts.
func Digest(texts ...string) string {
	sum := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintln(sum, len(text))
		_, _ = io.WriteString(sum, text)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// IDs returns the [IDs] in slurm.conf.
func (f Files) IDs() IDs { return readIDs(f.Line("SlurmctldParameters")) }
