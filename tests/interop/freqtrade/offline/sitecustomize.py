"""Cuts off the network. Python runs this at start-up, so it holds for hyperopt's worker processes too."""

import socket
import sys


def refuse_network(event, arguments):
    # Hyperopt's processes talk to each other through socket files, which are no network.
    if event == "socket.connect" and arguments[0].family == socket.AF_UNIX:
        return
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise OSError("freqtrade runs here without a network")


sys.addaudithook(refuse_network)
