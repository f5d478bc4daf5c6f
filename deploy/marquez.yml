# Marquez fills in the variables. Without a file of ours, its image uses one that is meant for development.
server:
  applicationConnectors:
    - {type: http, port: 5000, httpCompliance: RFC7230_LEGACY}
  adminConnectors:
    - {type: http, port: 5001}
db:
  driverClass: org.postgresql.Driver
  url: jdbc:postgresql://marquez-db:5432/marquez
  user: marquez
  password: "${POSTGRES_PASSWORD}"
migrateOnStartup: true
