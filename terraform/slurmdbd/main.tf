# Accounting. It needs the option database, or a provider of mysql_client. The variables are in application.tf.

locals {
  charm = "slurmdbd"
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
    database = "database"
  }
}
