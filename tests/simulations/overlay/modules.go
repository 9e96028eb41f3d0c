package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// addModules enters a go.mod and a go.sum in replace. They are today's, with the modules that only a release requires.
func addModules(dir string, releases []release, replace map[string]string) error {
	mod, modErr := os.ReadFile("go.mod")
	sum, sumErr := os.ReadFile("go.sum")
	today, requireErr := requirements(".")
	if err := errors.Join(modErr, sumErr, requireErr); err != nil {
		return err
	}
	required := map[string]bool{}
	for _, module := range today {
		required[module.Path] = true
	}
	for _, r := range releases {
		released, requireErr := requirements(r.Dir)
		releasedSum, sumErr := os.ReadFile(filepath.Join(r.Dir, "go.sum"))
		if err := errors.Join(requireErr, sumErr); err != nil {
			return err
		}
		sum = append(sum, releasedSum...)
		for _, module := range released {
			if !required[module.Path] {
				required[module.Path] = true
				mod = fmt.Appendf(mod, "require %s %s\n", module.Path, module.Version)
			}
		}
	}
	replace["go.mod"] = filepath.Join(dir, "merged.mod")
	replace["go.sum"] = filepath.Join(dir, "merged.sum")
	return errors.Join(os.WriteFile(replace["go.mod"], mod, 0o600), os.WriteFile(replace["go.sum"], sum, 0o600))
}

type requirement struct{ Path, Version string }

// requirements lists the modules that the go.mod in dir requires.
func requirements(dir string) ([]requirement, error) {
	file := filepath.Join(dir, "go.mod")
	out, err := exec.CommandContext(context.Background(), "go", "mod", "edit", "-json", file).Output()
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	var parsed struct{ Require []requirement }
	if err := json.Unmarshal(out, &parsed); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	return parsed.Require, nil
}
