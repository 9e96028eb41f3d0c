package systemd

import "bytes"

// Has reports, without asking systemd, whether [Service.Ensure] has given systemd this spec's settings.
func (s Service) Has(spec Spec) bool {
	have, err := s.record().Load(s.Host)
	dropIn, _ := s.Host.ReadFile(s.DropInPath())
	return err == nil && have.DropIn != "" && bytes.Equal(dropIn, spec.dropIn())
}

// IsCurrent is like [Service.Has], and also needs Ensure to have started the daemon since.
func (s Service) IsCurrent(spec Spec) bool {
	have, _ := s.record().Load(s.Host)
	return have.Restart != "" && s.Has(spec)
}

// Outdate has the next [Service.Ensure] restart the daemon.
func (s Service) Outdate() error {
	have, err := s.record().Load(s.Host)
	if err != nil {
		return err
	}
	have.Restart = ""
	return s.record().Save(s.Host, have)
}
