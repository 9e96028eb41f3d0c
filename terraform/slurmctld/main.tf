# The controller. A second unit is its standby. The variables are in application.tf.

locals {
  charm = "slurmctld"
}

output "provides" {
  description = "The endpoints that it provides."
  value = {
    cos_agent = "cos-agent"
    mount     = "mount"
  }
}

output "requires" {
  description = "The endpoints that it requires."
  value = {
    slurmd     = "slurmd"
    sackd      = "sackd"
    slurmdbd   = "slurmdbd"
    slurmrestd = "slurmrestd"
    smtp       = "smtp"
  }
}
