from likecase.cli import main

main()
