package slurmdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

// MaxNameLength is above what a Unix user's name may have, and below the 255 bytes of Slurm's columns.
const MaxNameLength = 128

// keywords are words that sacctmgr or slurm.conf takes for something other than the name of an account or a QOS.
var keywords = []string{"all"}

// ParseName checks the name of a QOS, an account or a user, and returns it as the database holds it: in lower case.
func ParseName(entity Entity, text string) (string, error) {
	name := typed.Trim(text)
	punctuation := "_-."
	if entity == User {
		// Directories give names such as alice@example.org, and host$ for a machine.
		punctuation += "@$"
	}
	if err := checkName(entity.String(), name, punctuation); err != nil {
		return "", err
	}
	name = strings.ToLower(name)
	if entity != User && slices.Contains(keywords, name) {
		return "", fmt.Errorf("the %s name %q is a keyword of Slurm; choose another", entity, name)
	}
	return name, nil
}

// ParsePartition checks the name of an association's partition, and returns it as the database holds it.
func ParsePartition(text string) (string, error) {
	name := typed.Trim(text)
	if err := checkName("partition", name, "_-."); err != nil {
		return "", err
	}
	return strings.ToLower(name), nil
}

// checkName allows only characters that mean nothing to sacctmgr or to SQL, into which slurmdbd pastes names.
func checkName(noun, name, punctuation string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s name is empty", noun)
	case len(name) > MaxNameLength:
		return fmt.Errorf("the %s name %.40q is longer than %d characters", noun, name, MaxNameLength)
	}
	for _, r := range name {
		if !isAlphanumeric(r) && !strings.ContainsRune(punctuation, r) {
			return fmt.Errorf("the %s name %q has %q; use ASCII letters, digits and any of %s", noun, name, r, punctuation)
		}
	}
	if first := rune(name[0]); !isAlphanumeric(first) && first != '_' {
		return fmt.Errorf("the %s name %q must start with a letter, a digit or _", noun, name)
	}
	return nil
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
