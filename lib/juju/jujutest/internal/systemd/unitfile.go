package systemd

import (
	"strings"

	"github.com/spf13/afero"
)

// unitFile holds a unit's settings by key, whatever their section.
type unitFile map[string][]string

func readUnitFile(fs afero.Fs, name string) unitFile {
	for _, dir := range []string{"/etc", "/run", "/usr/lib", "/lib"} {
		content, err := afero.ReadFile(fs, dir+"/systemd/system/"+name)
		if err != nil {
			continue
		}
		file := unitFile{}
		for line := range strings.Lines(string(content)) {
			if key, value, ok := strings.Cut(line, "="); ok {
				key = strings.TrimSpace(key)
				file[key] = append(file[key], strings.TrimSpace(value))
			}
		}
		return file
	}
	return nil
}

func (f unitFile) value(key string) string {
	if values := f[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (f unitFile) conditionHolds(fs afero.Fs) bool {
	for _, condition := range f["ConditionPathExists"] {
		path, negated := strings.CutPrefix(condition, "!")
		if _, err := fs.Stat(path); (err == nil) == negated {
			return false
		}
	}
	return true
}
