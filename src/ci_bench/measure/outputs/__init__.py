"""How what one worker returned differs from what another did."""
