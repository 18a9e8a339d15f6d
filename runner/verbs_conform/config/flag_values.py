"""Parses the values of flags. Each function is a `type` for argparse."""

import ipaddress
import re
import shlex
from argparse import ArgumentTypeError
from typing import Any, Callable

from .hosts import host_name
from .port_names import PortName, PortSetting


def port_name(text: str) -> PortName:
    host, slash, port = text.rpartition("/")
    match = re.fullmatch(r"([^:\s-][^:\s]*)(?::([1-9][0-9]{0,3}))?", port)
    if not match:
        raise ArgumentTypeError(f"{text!r} is not NAME or NAME:PORT; ports count from 1")
    return PortName(
        match[1], int(match[2]) if match[2] else None, host_name(host) if slash else None
    )


def number_from(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise ArgumentTypeError(f"{text!r} is not {noun} from {least} to {most}")

    return parse


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def ip_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not an IPv4 or IPv6 address") from None


def interface_or_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        if re.fullmatch(r"[^\s/:-][^\s/:]{0,14}", text) and not re.fullmatch(r"[0-9.]+", text):
            return text
    raise ArgumentTypeError(f"{text!r} is neither an interface's name nor an IP address")


def multicast_address(text: str) -> str:
    address = ip_address(text)
    if not ipaddress.ip_address(address).is_multicast:
        raise ArgumentTypeError(f"{text!r} is not a multicast address")
    return address


def per_port(parse_value: Callable[[str], object]) -> Callable[[str], PortSetting]:
    def parse(text: str) -> PortSetting:
        scope, equals, value = text.rpartition("=")
        return PortSetting(port_name(scope) if equals else None, str(parse_value(value)))

    return parse


def command_line(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} is not a command: {error}") from None
    if not words:
        raise ArgumentTypeError("the command is empty")
    return words


def dynamic_debug_query(text: str) -> str:
    """Only the part that chooses messages, since other flags than +p could not be undone."""
    query = text.strip().removesuffix("+p").strip()
    term = r"""(module|file|func|line|format|class) +([^ "';#\n]+|"[^";#\n]+")"""
    if not re.fullmatch(rf"({term}( +{term})*)?", query):
        raise ArgumentTypeError(
            f"{text!r} is not a query such as 'module rdma_rxe' or 'file rxe_resp.c line 1-200'. "
            "If it names cases, put it before --dyndbg"
        )
    return query
