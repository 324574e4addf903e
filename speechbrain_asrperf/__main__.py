"""``python -m speechbrain_asrperf``, which is the form that ``torchrun`` takes."""

from speechbrain_asrperf.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
