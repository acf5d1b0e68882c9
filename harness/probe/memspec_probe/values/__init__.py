"""No kernel runs on the simulated GPU, so a value on it is either *known*, because `mirror` holds it on the host, or
*made up*. `dispatch` tells the two apart as operations run, and `standins` supplies a made-up value when one is needed.
`steering` notes where the script uses one, so that memspec can run it again with others.
"""
