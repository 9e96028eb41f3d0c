# The REST API. The variables are in application.tf.

locals {
  charm = "slurmrestd"
}

output "provides" {
  description = "The endpoints that it provides."
  value = {
    slurmctld = "slurmctld"
  }
}

output "requires" {
  description = "The endpoints that it requires."
  value = {
    certificates = "certificates"
  }
}
