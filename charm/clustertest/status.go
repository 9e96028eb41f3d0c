package clustertest

// ControllerStatus returns the status of the controller's application, which is blocked in place of its units.
func (c *Cluster) ControllerStatus() string { return c.Model.AppStatus(ControllerApp).String() }
