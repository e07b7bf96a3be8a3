from gradebox_service.cli.main import main

main(prog_name="gradebox")
