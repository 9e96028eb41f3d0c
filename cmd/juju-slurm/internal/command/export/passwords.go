package export

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/bundle"
)

var (
	secretName = regexp.MustCompile(`(?i)pass(word|wd|phrase)|secret|token|credential|apikey|(^|[-_.])(pass|pwd?|psk|key|keys|keytab|keyring)($|[-_.])`)
	// secretSetting is such as StoragePass=x, ldap_default_authtok = x or "password": "x".
	secretSetting = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|authtok|bindpw|(api|access|secret|private)[-_]?key)["']?[ \t]*[=:][ \t]*\S|PRIVATE KEY`)
	// secretURI names a Juju secret, and does not hold it.
	secretURI = regexp.MustCompile(`^secret:[\w/-]+$`)
	// slurmPassword is a key of Slurm's files, with its value.
	slurmPassword = regexp.MustCompile(`(?im)(^|[ \t])\w*pass(word)?[ \t]*=[ \t]*("[^"]*"|\S*)`)
	// siteFilePassword names the keys, since a script among the site's files can have variables of any name.
	siteFilePassword = regexp.MustCompile(`(?i)\b(ProfileInfluxDBPass|EnergyIPMIPassword)[ \t]*=[ \t]*("[^"]*"|\S*)`)
	// addressLogin is what precedes the host in a URL. A token can stand there as the user.
	addressLogin = regexp.MustCompile(`://[^\s/]*@`)
	// anyLogin also matches a password with a slash in it. It would match a path too, so it is only for package-source.
	anyLogin = regexp.MustCompile(`://\S*@`)
)

// leaveOutPasswords takes the passwords out of an application's options, and names the options.
func leaveOutPasswords(name string, options bundle.Options, musters bool) (notes []string) {
	for _, option := range slices.Sorted(maps.Keys(options)) {
		value, _ := options[option].(string)
		switch {
		case value == "" || secretURI.MatchString(value):
		case musters && withoutPasswords(option, value) != value:
			options[option] = withoutPasswords(option, value)
			notes = append(notes, fmt.Sprintf("A password in %s of %s is left out; put it back before you deploy.", option, name))
		case !musters && (secretName.MatchString(option) || secretSetting.MatchString(value) || addressLogin.MatchString(value)):
			delete(options, option)
			notes = append(notes, fmt.Sprintf("The option %s of %s may hold a password, and is left out.", option, name))
		}
	}
	return notes
}

// withoutPasswords takes only the passwords out of one of Muster's options, since the cluster needs the rest.
func withoutPasswords(option, value string) string {
	if option == "package-source" {
		return anyLogin.ReplaceAllString(value, "://")
	}
	if strings.HasSuffix(option, "-parameters") {
		value = slurmPassword.ReplaceAllString(value, "")
	}
	if option == "site-files" {
		value = siteFilePassword.ReplaceAllString(value, "")
	}
	return addressLogin.ReplaceAllString(value, "://")
}
