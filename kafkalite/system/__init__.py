"""What servers and commands need of the machine. Nothing here knows Kafka's protocol.

The modules stand alone. `properties` reads settings files, and `pem` keys and certificates.
`processes` starts and stops servers, whose output `log_files` rotates. `data_directories` says
where their data goes, and `private_files` keeps secrets from the machine's other users.
`chunks` cuts work into parts of a limited size.
"""
