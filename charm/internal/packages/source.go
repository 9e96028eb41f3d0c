package packages

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

const (
	maxSourceBytes = 64 << 10
	keyBegins      = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	keyEnds        = "-----END PGP PUBLIC KEY BLOCK-----"
)

var (
	ppaPattern = regexp.MustCompile(`^ppa:[a-z0-9][a-z0-9.+-]*(/[a-z0-9][a-z0-9.+-]*){1,2}$`)
	// Options, the address, and then a folder or a suite with its components.
	debPattern = regexp.MustCompile(`^deb (\[[^\[\]]+\] )?[a-z][a-z0-9+-]*:[!-~]+ ([!-~]*/|[\w.+/-]*[\w.+-]( [\w.+/-]+)+)$`)
)

// source is one PPA or deb line, or nothing. A deb line's signing key follows it on further lines.
type source string

// parseSource reads the package-source option. Its errors do not quote the text, since a repository's
// address may hold a password.
func parseSource(text string) (source, error) {
	if len(text) > maxSourceBytes {
		return "", fmt.Errorf("package-source is longer than %d KiB", maxSourceBytes>>10)
	}
	text, key, err := cutKey(typed.Text(text))
	if err != nil {
		return "", err
	}
	var repository string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if repository != "" {
			return "", errors.New("package-source names more than one repository")
		}
		words[0] = strings.ToLower(words[0])
		repository = strings.Join(words, " ")
	}
	if _, _, err := splitLogin(repository); err != nil {
		return "", err
	}
	switch isDeb := debPattern.MatchString(repository); {
	case repository != "" && !ppaPattern.MatchString(repository) && !isDeb:
		return "", errors.New(`package-source must be "ppa:OWNER/NAME" or "deb [OPTIONS] URL SUITE COMPONENT..."`)
	case key == "":
		return source(repository), nil
	case !isDeb || strings.Contains(strings.ToLower(repository), "signed-by="):
		return "", errors.New("package-source has a key, which goes only with a deb line that has no signed-by")
	}
	return source(repository + "\n" + key), nil
}

// cutKey takes an armoured public key out of text, and undoes any indentation of it.
func cutKey(text string) (rest, key string, err error) {
	if strings.Contains(text, "PRIVATE KEY BLOCK-----") {
		return "", "", errors.New("package-source has a private key; give the public one, from gpg --export --armor")
	}
	before, key, found := strings.Cut(text, keyBegins)
	if !found {
		return text, "", nil
	}
	key, after, found := strings.Cut(key, keyEnds)
	if !found || strings.Contains(after, keyBegins) {
		return "", "", errors.New("package-source must have one whole key, from its BEGIN line to its END line")
	}
	lines := strings.Split(keyBegins+key+keyEnds, "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return before + "\n" + after, strings.Join(lines, "\n") + "\n", nil
}

func (s source) isPPA() bool { return strings.HasPrefix(string(s), "ppa:") }
