"""Gathers what a plan is made from: operators, matrices, the host and LLVM's tables.

An operator's validators and a kernel's `supports` are a project's own code, so all of this runs in a
worker (`service`), and only the finished plan comes back (`client`).
"""
