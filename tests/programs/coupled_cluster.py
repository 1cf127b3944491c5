"""PySCF's CCSD on a water molecule."""

from pyscf import cc, gto, scf

water = gto.M(atom="O 0 0 0; H 0 0.76 0.59; H 0 -0.76 0.59", basis="cc-pvdz", verbose=0)
print(f"{cc.CCSD(scf.RHF(water).run()).run().e_tot:.6f} hartree")
