# Keeps the records in the mysql charm instead of a local database: juju deploy ./bundle.yaml --overlay ./accounting.yaml
# This channel of mysql deploys only on Juju 3. On Juju 4, name any other provider of mysql_client.
applications:
  slurmdbd:
    options:
      database: relation
  mysql:
    charm: mysql
    channel: 8.0/stable
    base: ubuntu@22.04
    num_units: 1
relations:
  - [slurmdbd:database, mysql:database]
