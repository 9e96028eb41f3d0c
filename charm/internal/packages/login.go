package packages

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/muster-hpc/muster/lib/host"
)

// addressWithLogin splits a deb line round USER:PASSWORD@. As in apt, the last @ before the path ends it.
var addressWithLogin = regexp.MustCompile(`^(deb (?:\[[^\[\]]+\] )?)([a-z][a-z0-9+-]*://)([^/ ]*)@([^/ ]*[^ ]*)( .*)$`)

// slashInPassword finds an address that apt would cut at the slash, and whose first half it would then log as a host.
var slashInPassword = regexp.MustCompile(`://[^/ @:\[]*:[^/ @]*[^/ @0-9][^/ @]*/[^ ]*@`)

// splitLogin returns a deb line without its user and password, and the entry of apt's auth.conf that holds them.
func splitLogin(line string) (public, entry string, err error) {
	parts := addressWithLogin.FindStringSubmatch(line)
	if parts == nil {
		if slashInPassword.MatchString(line) {
			return "", "", errors.New("package-source has a slash in its password; write it as %2F")
		}
		return line, "", nil
	}
	start := parts[1]
	address := parts[2] + parts[4]
	user, password, _ := strings.Cut(parts[3], ":")
	user = unescape(user)
	password = unescape(password)
	if strings.ContainsFunc(user+password, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return "", "", errors.New("package-source has a space in its user or password, which apt's auth.conf cannot hold")
	}
	// With the scheme named, apt also uses the entry for plain HTTP.
	entry = "machine " + strings.TrimSuffix(unescape(address), "/") + "/"
	if user != "" {
		entry += " login " + user
	}
	if password != "" {
		entry += " password " + password
	}
	return start + address + parts[5], entry + "\n", nil
}

var escaped = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// unescape leaves a stray percent sign alone, as apt does.
func unescape(text string) string {
	return escaped.ReplaceAllStringFunc(text, func(code string) string {
		character, _ := url.PathUnescape(code)
		return character
	})
}

// login returns the source's entry for auth.conf, or "".
func (s source) login() string {
	line, _, _ := strings.Cut(string(s), "\n")
	_, entry, _ := splitLogin(line)
	return entry
}

func (s Set) loginPath() string { return "/etc/apt/auth.conf.d/muster-" + s.Daemon + ".conf" }

// writeSource gives apt the repository, with its password in a file that only root can read.
func (s Set) writeSource(h host.Host, repository source) error {
	if err := s.list(repository).Write(h); err != nil {
		return err
	}
	entry := repository.login()
	if entry == "" {
		_, err := h.RemoveFile(s.loginPath())
		return err
	}
	_, err := h.WriteFile(host.File{Path: s.loginPath(), Data: []byte(entry), Mode: 0o600})
	return err
}

// hasLogin reports whether apt has the source's password where [Set.writeSource] puts it.
func (s Set) hasLogin(h host.Host, repository source) bool {
	written, _ := h.ReadFile(s.loginPath())
	return string(written) == repository.login()
}

// ForgetPassword takes a repository that needs a password off the machine, with the password. The packages stay.
func (s Set) ForgetPassword(h host.Host) error {
	known, err := s.file().Load(h)
	if err != nil {
		return err
	}
	if known.Source.login() == "" && s.hasLogin(h, "") {
		return nil
	}
	if err := s.writeSource(h, ""); err != nil {
		return err
	}
	known.Source = ""
	return s.file().Save(h, known)
}
