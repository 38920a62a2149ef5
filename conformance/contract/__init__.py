"""conformance.yml: what only a plugin's author knows."""

from dsh_conformance.contract.node import ContractError
from dsh_conformance.contract.root import FILE_NAME, Contract, load_contract

__all__ = ["FILE_NAME", "Contract", "ContractError", "load_contract"]
